import { CommandRejectedError } from '#libs/session';
import { SHARDS } from '../keys.js';

const RADIX = 36;
const POSITION_PATTERN = /^([\da-z]{1,10})(?:-([\da-z]{1,8}))?(?:_([1-9]\d{0,8}))?$/;

/** The last entry that a reader has reached in one shard's feed. */
export interface FeedPosition {
  entryId: string;
  /** How many of its events the reader has, if not all. */
  offset?: number;
}

/** A position in each shard. */
export class FeedCursor {
  private readonly positions: FeedPosition[];
  /** Kept, because a stream serializes the cursor after each event. */
  private readonly serializedPositions: string[];

  constructor(positions: readonly FeedPosition[]) {
    this.positions = [...positions];
    this.serializedPositions = positions.map(serializePosition);
  }

  static parseCursor(text: string): FeedCursor {
    const matches = text
      .trim()
      .toLowerCase()
      .split('.')
      .map((part) => POSITION_PATTERN.exec(part));
    if (matches.length !== SHARDS.length || !matches.every((match) => match !== null))
      throw new CommandRejectedError(
        'invalid',
        'cursor must be the `cursor` of an earlier page, or the id of a streamed event.',
      );
    return new FeedCursor(
      matches.map(([, timeMs, sequence = '0', offset]) => ({
        entryId: `${Number.parseInt(timeMs!, RADIX)}-${Number.parseInt(sequence, RADIX)}`,
        offset: offset ? Number(offset) : undefined,
      })),
    );
  }

  getPosition(shardIndex: number): FeedPosition {
    return this.positions[shardIndex]!;
  }

  setPosition(shardIndex: number, position: FeedPosition): void {
    this.positions[shardIndex] = position;
    this.serializedPositions[shardIndex] = serializePosition(position);
  }

  toString(): string {
    return this.serializedPositions.join('.');
  }
}

function serializePosition({ entryId, offset }: FeedPosition): string {
  const parts = entryId.replace(/-0$/, '').split('-');
  return parts.map((part) => Number(part).toString(RADIX)).join('-') + (offset ? `_${offset}` : '');
}
