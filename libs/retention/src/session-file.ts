// A session as a file: a header line, a line for each event, then a line for each item, such as an attachment.
import { SESSION_PARTS, type SessionContents, type SessionItem } from '#libs/event-store';
import { CommandRejectedError, type SessionEvent } from '#libs/session';

export const MAX_SESSION_FILE_BYTES = 384 * 2 ** 20;
const FORMAT_NAME = 'steerq-session';
const FORMAT_VERSION = 1;
const NON_BLANK_LINE = /\S[^\n]*/g;

type JsonLine = Record<string, unknown>;
/** Throws the error for an invalid line, with its line number. */
export type RejectLine = (cause: string) => never;

const rejectFile: RejectLine = (cause) => {
  throw new CommandRejectedError('invalid', cause);
};

export function* serializeSessionFile(key: string, { events, items }: SessionContents): Generator<string> {
  const formatLine = (value: object): string => `${JSON.stringify(value)}\n`;
  yield formatLine({ format: FORMAT_NAME, version: FORMAT_VERSION, key, events: events.length, items: items.length });
  for (const event of events) yield formatLine(event);
  for (const { part, name, bytes } of items) yield formatLine({ part, name, base64: bytes.toString('base64') });
}

/** Checks that the file is complete and in order. `onEvent` may validate the content of each event. */
export function parseSessionFile(
  bytes: Uint8Array,
  onEvent?: (event: SessionEvent, rejectLine: RejectLine) => void,
): SessionContents {
  const lines = parseLines(bytes);
  const headerLine = lines.next();
  if (headerLine.done) rejectFile('The file is empty.');
  const counts = parseHeader(...headerLine.value);

  const events: SessionEvent[] = [];
  const items: SessionItem[] = [];
  for (const [line, rejectLine] of lines) {
    if (events.length < counts.events) {
      if (line.seq !== events.length + 1) rejectLine(`expected the event with seq ${events.length + 1}`);
      onEvent?.(line as SessionEvent, rejectLine);
      events.push(line as SessionEvent);
    } else {
      if (items.length === counts.items) rejectLine('the file has more lines than its header declares');
      items.push(parseItem(line, rejectLine));
    }
  }
  const missingLineCount = counts.events + counts.items - events.length - items.length;
  if (missingLineCount > 0)
    rejectFile(
      `The file is truncated: it lacks its last ${missingLineCount === 1 ? 'line' : `${missingLineCount} lines`}.`,
    );
  return { events, items };
}

function parseHeader(
  { format, version, events, items }: JsonLine,
  rejectLine: RejectLine,
): { events: number; items: number } {
  if (format !== FORMAT_NAME) rejectLine('this is not an exported session');
  if (version !== FORMAT_VERSION) rejectLine(`this steerq reads only version ${FORMAT_VERSION} of the format`);
  if (!isCount(events) || !isCount(items) || events === 0) rejectLine('it must give the numbers of events and items');
  return { events, items };
}

function parseItem({ part: partName, name, base64 }: JsonLine, rejectLine: RejectLine): SessionItem {
  const part = SESSION_PARTS.find((candidate) => candidate === partName);
  if (!part) rejectLine(`part must be one of ${SESSION_PARTS.join(', ')}`);
  if (typeof name !== 'string' || typeof base64 !== 'string') rejectLine('an item must have a name and base64');
  const bytes = Buffer.from(base64, 'base64');
  if (bytes.toString('base64') !== base64) rejectLine('base64 is invalid');
  return { part, name, bytes };
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** Yields each non-blank line, with the function that rejects it. */
function* parseLines(bytes: Uint8Array): Generator<[JsonLine, RejectLine], undefined> {
  const text = decodeUtf8(bytes);
  for (const { 0: json, index } of text.matchAll(NON_BLANK_LINE)) {
    const rejectLine: RejectLine = (cause) => rejectFile(`Line ${getLineNumber(text, index)}: ${cause}.`);
    yield [parseLine(json, rejectLine), rejectLine];
  }
}

function getLineNumber(text: string, index: number): number {
  let lineNumber = 1;
  for (let offset = 0; offset < index; offset++) if (text[offset] === '\n') lineNumber++;
  return lineNumber;
}

function decodeUtf8(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return rejectFile('The file is not text in UTF-8. Unpack it first if it is compressed.');
  }
}

function parseLine(json: string, rejectLine: RejectLine): JsonLine {
  try {
    if (json.startsWith('{')) return JSON.parse(json) as JsonLine;
  } catch {
    // The parser's own message quotes the line.
  }
  return rejectLine('expected one whole JSON object');
}
