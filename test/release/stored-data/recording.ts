// The files and constants that the recorder and the spec share.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { SessionEvent } from '#libs/session';
import type { ChatMessage, ModelRequest, SessionView } from '../../support/index.ts';

export const RDB_FILE = 'dump.rdb';
export const ARCHIVE_DIRECTORY = 'archive';
export const EXPORT_DIRECTORY = 'exports';
const MANIFEST_FILE = 'manifest.json.gz';

/** The debounce window, `Retry-After` and short approval timeout of a recording. It is the maximum `debounceMs`. */
export const JOB_DELAY_MS = 600_000;

/** Every byte value, so that a conversion to text corrupts it. */
export const IMAGE_BYTES = Buffer.from(Array.from({ length: 256 }, (_, index) => index));
export const TEXT_BYTES = Buffer.from('Größe: 42 🙂\n');

/** A reasoning item's content. It is stored in the Codex thread only, and cannot be rebuilt from the events. */
export const ENCRYPTED_REASONING = 'encrypted-reasoning';

export const PRIVATE_CONTEXT = { secret: 'private-value', plan: 'pro' };
export const TRANSCRIBED_AUDIO = Buffer.from('transcribed audio');
export const UNTRANSCRIBED_AUDIO = Buffer.from('untranscribed audio');

/** The model server finds a child session's queue by this text in its first message. */
export const CHILD_MODEL_KEY = 'session-child';

/** It has each character that the substitution uses as a code, one of its phrases, and repeated values. */
export const SMALL_TEXT = `Größe 🙂 ${String.fromCharCode(...Array(32).keys())} },{"seq": ${'1800000000000 '.repeat(2)}.`;
export const LARGE_TEXT = SMALL_TEXT.repeat(200);

/** What the recorded build returned for one session, and what it sent to the model and the webhook. */
export interface RecordedSession {
  view: SessionView;
  events: SessionEvent[];
  /** The messages of the last model request. */
  history: ChatMessage[];
  /** The `webhook-id` header of each delivery attempt. */
  webhookIds: string[];
}

export interface Manifest {
  /** When the Redis snapshot was saved, in milliseconds since the epoch. */
  recordedAt: number;
  sessions: Record<string, RecordedSession>;
  /** Since format 2: the feed's position before the first of `FEATURE_SCENARIOS`. */
  feedCursor?: string;
}

/** Omits system messages, which come from the configuration or from Codex and are not stored. */
export function getHistory({ body }: ModelRequest): ChatMessage[] {
  return body.messages.filter(({ role }) => role !== 'system');
}

export function readManifest(directory: string): Manifest {
  return JSON.parse(gunzipSync(readFileSync(join(directory, MANIFEST_FILE))).toString()) as Manifest;
}

export async function writeManifest(directory: string, manifest: Manifest): Promise<void> {
  await writeFile(join(directory, MANIFEST_FILE), gzipSync(JSON.stringify(manifest), { level: 9 }));
}
