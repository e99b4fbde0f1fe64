import { randomInt } from 'node:crypto';
import type { SessionEvent } from '#libs/session';
import { decompressEntry } from './entry-compression.js';

/** A stream entry's id: the `seq` of its last event, a dash, and a random number that identifies the append. */
export type StreamVersion = string;

export const EMPTY_VERSION: StreamVersion = '0-0';

export const getVersionSeq = (version: StreamVersion): number => Number.parseInt(version);

export const createVersion = (seq: number): StreamVersion => `${seq}-${randomInt(2 ** 47)}`;

/** The events of one commit. */
export interface StreamEntry {
  version: StreamVersion;
  events: SessionEvent[];
}

export type RawStreamEntry = [version: Buffer, fields: [name: Buffer, events: Buffer]];

export const parseStreamEntry = ([version, [, events]]: RawStreamEntry): StreamEntry => ({
  version: version.toString(),
  events: JSON.parse(decompressEntry(events)) as SessionEvent[],
});
