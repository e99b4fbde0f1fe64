import { BadRequestException } from '@nestjs/common';

const MAX_JSON_DEPTH = 32;
/** Fits a private context that has nothing but one-digit numbers. */
const MAX_JSON_VALUES = 10_000;
/** From this length on, a native search for a string's end is faster than a loop. */
const LONG_STRING_BYTES = 256;

/** A JSON number's source text. A double would round a Discord id and drop the trailing zeros of a Slack thread id. */
export class RawJsonNumber {
  constructor(private readonly source: string) {}

  toString(): string {
    return this.source;
  }

  toJSON(): number {
    return Number(this.source);
  }
}

const utf8Decoder = new TextDecoder('utf-8', { fatal: true });
const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
const [DIGIT_ZERO, DIGIT_NINE] = Buffer.from('09');

/** Parses a request body, with each number as a `RawJsonNumber`. An empty body is `{}`. */
export function parseJson(bytes: Buffer): unknown {
  const { hasNumber } = scanStructure(bytes);
  try {
    // A reviver makes parsing several times slower.
    return JSON.parse(utf8Decoder.decode(bytes).trim() || '{}', hasNumber ? preserveNumberSource : undefined);
  } catch (error) {
    throw new BadRequestException(`The body is not JSON in UTF-8: ${(error as Error).message}`);
  }
}

/** TypeScript's declaration of the reviver lacks `context`, which Node always passes. */
function preserveNumberSource(_name: string, value: unknown, context?: { source: string }): unknown {
  return typeof value === 'number' ? new RawJsonNumber(context!.source) : value;
}

/** Rejects excessive nesting and value counts before `JSON.parse` allocates them. */
function scanStructure(bytes: Buffer): { hasNumber: boolean } {
  let depth = 0;
  let valueCount = 1;
  let hasNumber = false;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index]!;
    if (byte === QUOTE) index = findClosingQuote(bytes, index);
    else if (byte >= DIGIT_ZERO! && byte <= DIGIT_NINE!) hasNumber = true;
    else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--;
    else if ((byte === OPEN_ARRAY || byte === OPEN_OBJECT) && ++depth > MAX_JSON_DEPTH)
      throw new BadRequestException(`The body is nested more than ${MAX_JSON_DEPTH} levels deep.`);
    else if (byte === COMMA && ++valueCount > MAX_JSON_VALUES)
      throw new BadRequestException(`The body holds more than ${MAX_JSON_VALUES} values.`);
  }
  return { hasNumber };
}

/** Returns `bytes.length` if the string is unterminated. */
function findClosingQuote(bytes: Buffer, openingIndex: number): number {
  for (let index = openingIndex + 1; index < bytes.length; index++) {
    if (bytes[index] === QUOTE) return index;
    if (index === openingIndex + LONG_STRING_BYTES) {
      const quoteIndex = bytes.indexOf(QUOTE!, index);
      if (quoteIndex !== -1 && bytes[quoteIndex - 1] !== BACKSLASH) return quoteIndex;
    }
    if (bytes[index] === BACKSLASH) index++;
  }
  return bytes.length;
}
