// How format 2 stores a log entry's JSON. The first byte tells the encodings apart, so one log may mix them with format 1.
import { constants, zstdCompressSync, zstdDecompressSync } from 'node:zlib';

/** Below this, setting up a compressor costs as much CPU as the rest of a commit, so phrases are substituted instead. */
const MIN_ZSTD_CHARS = 1500;
const ZSTD_OPTIONS = { params: { [constants.ZSTD_c_compressionLevel]: 1 } };
const ZSTD_FIRST_BYTE = 0x28;

/**
 * JSON has no control characters, so each stands for the phrase at its index. This is part of the stored format, and
 * must never change. No phrase is a prefix of a later one.
 */
const PHRASES = [
  '[{"seq":',
  '},{"seq":',
  ',"at":',
  ...['message.received', 'message.settled'].map((type) => `,"type":"${type}","messageId":"`),
  ...['run.started', 'assistant.message', 'tool.started', 'tool.finished', 'turn.ended', 'run.ended'].map(
    (type) => `,"type":"${type}","runId":"`,
  ),
  ...['text', 'caller', 'name', 'arguments', 'callId', 'finishReason'].map((field) => `","${field}":"`),
  '","mode":"steer","opensRun":true',
  '","messageIds":["',
  '"],"owner":"',
  '","toolCalls":[{"id":"',
  '","toolCalls":[',
  '],"usage":{"inputTokens":',
  ',"outputTokens":',
  '},"model":"',
  '","result":{"outcome":"ok","text":"',
  '","status":"answered","replySeq":',
  '","outcome":"completed","usage":{"inputTokens":',
];
const CODE_BY_PHRASE = new Map(PHRASES.map((phrase, index) => [phrase, String.fromCharCode(index)]));
/** The remaining control characters stand for the entry's first UUIDs and timestamps, from their second occurrence on. */
const MAX_VALUES = 32 - PHRASES.length;
const VALUE_SOURCE = String.raw`[\da-f-]{36}|\d{13}`;
const ENCODING_PATTERN = new RegExp([...PHRASES.map((phrase) => RegExp.escape(phrase)), VALUE_SOURCE].join('|'), 'g');
const DECODING_PATTERN = new RegExp(String.raw`[\0-\x1f]|${VALUE_SOURCE}`, 'g');

export function compressEntry(json: string): string | Buffer {
  if (json.length >= MIN_ZSTD_CHARS) return zstdCompressSync(json, ZSTD_OPTIONS);
  const values: string[] = [];
  return json.replace(ENCODING_PATTERN, (match) => {
    const code = CODE_BY_PHRASE.get(match);
    if (code !== undefined) return code;
    const index = values.indexOf(match);
    if (index >= 0) return String.fromCharCode(PHRASES.length + index);
    if (values.length < MAX_VALUES) values.push(match);
    return match;
  });
}

/** The JSON of an entry of either format. */
export function decompressEntry(stored: Buffer): string {
  if (stored[0] === ZSTD_FIRST_BYTE) return zstdDecompressSync(stored).toString();
  const substitutions = [...PHRASES];
  return stored.toString().replace(DECODING_PATTERN, (match) => {
    if (match.length === 1) return substitutions[match.charCodeAt(0)]!;
    substitutions.push(match);
    return match;
  });
}
