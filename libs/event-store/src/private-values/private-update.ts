import {
  getContextField,
  getOwnContextFields,
  getPrivateFields,
  type SessionEvent,
  type SessionState,
} from '#libs/session';
import { getPrivateKeys, type SessionKeys } from '../keys.js';

const DAY_MS = 86_400_000;

/** Serialized values by field. */
export type PrivateValues = ReadonlyMap<string, string>;

/** The input of `updatePrivateValues` in appendEvents.lua. */
export interface PrivateUpdate {
  key: string;
  savedEntries: [field: string, value: string][];
  removedFields: string[];
  /** Today's comes first. */
  failedKeys: string[];
  failedTtlMs: number;
  /** They are copied from `key` to today's failed key, for a retry. */
  failedFields: string[];
  /** They are removed from `failedKeys`. */
  resolvedFields: string[];
}

interface Commit {
  events: SessionEvent[];
  before: SessionState;
  after: SessionState;
  now: number;
}

/** A commit stores those of `values` that the new state needs, and deletes the stored ones that it does not. */
export function getPrivateUpdate(
  keys: SessionKeys,
  commit: Commit,
  values: PrivateValues = new Map(),
): PrivateUpdate | undefined {
  const { before, after, now } = commit;
  const neededFields = getPrivateFields(after);
  const changes = {
    savedEntries: [...values].filter(([field]) => neededFields.has(field)),
    removedFields: [...getPrivateFields(before).difference(neededFields)],
    failedFields: getFailedFields(commit),
    resolvedFields: getResolvedFields(commit),
  };
  if (Object.values(changes).every(({ length }) => length === 0)) return undefined;

  // The failures of a UTC day expire at the end of the next one, however many follow.
  const { key, failedKeys } = getPrivateKeys(keys);
  const isOddDay = Math.floor(now / DAY_MS) % 2 === 1;
  return {
    ...changes,
    key,
    failedKeys: isOddDay ? failedKeys.toReversed() : failedKeys,
    failedTtlMs: 2 * DAY_MS - (now % DAY_MS),
  };
}

function getFailedFields({ events, before }: Commit): string[] {
  const failedIds = new Set(
    events.flatMap((event) => (event.type === 'message.settled' && event.status === 'failed' ? event.messageId : [])),
  );
  if (failedIds.size === 0) return [];
  const messages = [...(before.run?.unanswered ?? []), ...before.waiting].filter(({ id }) => failedIds.has(id));
  return messages.flatMap((message) => getOwnContextFields(before, message));
}

const getResolvedFields = ({ events, after }: Commit): string[] =>
  events.flatMap((event) => {
    if (event.type === 'history.rewound' || event.type === 'failures.dismissed')
      return event.messageIds.map(getContextField);
    const isRetry = event.type === 'message.received' && event.retryOf !== undefined;
    return isRetry ? [getContextField(event.retryOf!), ...getOwnContextFields(after, event)] : [];
  });
