// Control characters, line and paragraph separators, and bidirectional overrides and isolates.
const UNSAFE_CHARACTERS = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Converts untrusted `text` to one line without terminal control sequences. */
export const sanitizeLine = (text: string): string =>
  text
    .replace(/\r\n|[\n\t]/g, (whitespace) => (whitespace === '\t' ? '    ' : ' '))
    .replace(UNSAFE_CHARACTERS, '\ufffd');

/** Like `sanitizeLine`, but keeps line breaks. Later lines start with `margin`, so they cannot imitate the CLI's output. */
export const sanitizeText = (text: string, margin = '  | '): string =>
  text.split(/\r?\n/).map(sanitizeLine).join(`\n${margin}`);

/** Escapes the unsafe characters that `JSON.stringify` leaves. The parsed values do not change. */
export const escapeJsonLines = (lines: string): string =>
  lines.replace(UNSAFE_CHARACTERS, (character) =>
    character === '\n' ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export const toSafeJson = (value: unknown): string => escapeJsonLines(JSON.stringify(value));

/** Formats untrusted `text` as a JSON string, so that it cannot close its quotes. */
export const quoteText: (text: string) => string = toSafeJson;
