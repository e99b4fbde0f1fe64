import JSON5 from 'json5';

const COMMENT = /\/\/.*|\/\*[^]*?\*\//;
const QUOTED_STRING = /"[^"\\]*(?:\\[^][^"\\]*)*"|'[^'\\]*(?:\\[^][^'\\]*)*'/;
const UNQUOTED_TOKEN = /[^\s{}[\]:,"'/]+/;
const TOKEN = new RegExp(`${COMMENT.source}|${QUOTED_STRING.source}|${UNQUOTED_TOKEN.source}|[{}:]`, 'g');

/** The first key that one object of a valid JSON5 text has twice. The parser silently keeps the last value. */
export function findDuplicateKey(text: string): { key: string; line: number } | undefined {
  const keySets: Set<string>[] = [];
  let previousToken = '';
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token.startsWith('/')) continue;
    if (token === '{') keySets.push(new Set());
    if (token === '}') keySets.pop();
    if (token === ':') {
      const key = Object.keys(JSON5.parse<object>(`{${previousToken}:0}`))[0]!;
      if (keySets.at(-1)!.has(key)) return { key, line: text.slice(0, index).split('\n').length };
      keySets.at(-1)!.add(key);
    }
    previousToken = token;
  }
  return undefined;
}
