import { globSync, readFileSync } from 'node:fs';

const ROOT_URL_PATTERN =
  /(?:(?:href|src|action)\s*[=:]\s*\{?|(?:fetch|assign|open|URL|EventSource|url)\()\s*['"`]?\/[\w#'"`]|['"`]\/(?:v1|admin|docs|console|login|logout)\b|location\.origin/;

test('the console has only relative URLs, so that it works under --base-path', () => {
  const files = globSync('apps/console/src/**/*.{ts,tsx,css}').filter((file) => !file.endsWith('.spec.ts'));
  const matchingLines = files.flatMap((file) =>
    readFileSync(file, 'utf8')
      .split('\n')
      .filter((line) => ROOT_URL_PATTERN.test(line))
      .map((line) => `${file}: ${line.trim()}`),
  );

  expect(files).toContain('apps/console/src/api-client.ts');
  expect(matchingLines).toEqual([]);
});
