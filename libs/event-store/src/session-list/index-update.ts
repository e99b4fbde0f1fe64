// The input of sessionIndex.lua and sessionFilter.lua.
import {
  ATTENTION_STATUSES,
  createListItem,
  DEFAULT_AGENT,
  DEFAULT_TENANT,
  getAttentionStatuses,
  getTenant,
  type AttentionStatus,
  type SessionState,
} from '#libs/session';
import type { SessionKeys, Shard } from '../keys.js';

export interface IndexUpdate {
  /** Present if the session's record changes. Without `label` the record is deleted. */
  directoryKey?: string;
  label?: [searchText: string, tenant: string, agent: string];
  /** The indexes of the statuses that it has, and of those that it has lost. */
  addedKeys?: string[];
  removedKeys?: string[];
}

/** A session must match every field that is present. */
export interface SessionFilter {
  /** The start of its key. */
  prefix?: string;
  /** A substring of its key, or of its latest sender's name or id, in any letter case. */
  search?: string;
  tenant?: string;
  /** Its agent is one of these. */
  agents?: readonly string[];
}

/** As `SessionFilter`, in the form that records have. */
export type EncodedFilter = SessionFilter;

const NAME_DIGITS = 'ABCDEFGHIJKLMNOP';

/** Hexadecimal in capital letters, which no search text has, so that a search cannot match a tenant or an agent. */
const encodeName = (name: string, defaultName: string): string =>
  name === defaultName
    ? ''
    : Buffer.from(name)
        .toHex()
        .replace(/./g, (digit) => NAME_DIGITS[parseInt(digit, 16)]!);

export const decodeTenant = (encoded: string): string =>
  Buffer.from(
    encoded.replace(/./g, (letter) => NAME_DIGITS.indexOf(letter).toString(16)),
    'hex',
  ).toString() || DEFAULT_TENANT;

/** `toLowerCase` gives a sigma another form at the end of a word, and a dotted I a combining mark. */
const foldCase = (text: string): string =>
  text.toWellFormed().normalize().toLowerCase().replaceAll('ς', 'σ').replaceAll('i\u0307', 'i');

export const encodeFilter = ({ prefix, search, tenant, agents }: SessionFilter): EncodedFilter => ({
  prefix: prefix || undefined,
  search: search ? foldCase(search) : undefined,
  tenant: tenant && encodeName(tenant, DEFAULT_TENANT),
  agents: agents?.map((agent) => encodeName(agent, DEFAULT_AGENT)),
});

export const hasLabelChanged = (before: SessionState, after: SessionState): boolean =>
  (before.seq === 0 && after.seq > 0) ||
  before.agent !== after.agent ||
  before.tenant !== after.tenant ||
  before.latestSender?.id !== after.latestSender?.id ||
  before.latestSender?.name !== after.latestSender?.name;

/** For a commit that counts as activity. A healthy session has one only when it is created or its sender changes. */
export function getIndexUpdate(keys: SessionKeys, before: SessionState, after: SessionState): IndexUpdate | undefined {
  const statuses = getStatuses(after);
  const lostStatuses = getStatuses(before).filter((status) => !statuses.includes(status));
  const record = hasLabelChanged(before, after) ? createRecordUpdate(keys, after) : undefined;
  if (statuses.length + lostStatuses.length === 0) return record;
  const { shard } = keys;
  return { ...record, addedKeys: getStatusKeys(shard, statuses), removedKeys: getStatusKeys(shard, lostStatuses) };
}

/** Replaces whatever the indexes have of a session. Without `state` it removes the session. */
export function getFullIndexUpdate(keys: SessionKeys, state?: SessionState): IndexUpdate {
  const statuses = state ? getStatuses(state) : [];
  const otherStatuses = ATTENTION_STATUSES.filter((status) => !statuses.includes(status));
  return {
    ...(state ? createRecordUpdate(keys, state) : { directoryKey: keys.shard.directoryKey }),
    addedKeys: getStatusKeys(keys.shard, statuses),
    removedKeys: getStatusKeys(keys.shard, otherStatuses),
  };
}

export const getStatusKeys = ({ statusPrefix }: Shard, statuses: readonly AttentionStatus[]): string[] =>
  statuses.map((status) => statusPrefix + status);

/** A field of its own, because a value above 64 bytes would cost the meta hash its compact encoding. */
export const getSenderFields = ({ latestSender }: SessionState): string[] =>
  latestSender ? ['sender', JSON.stringify([latestSender.id, latestSender.name])] : [];

const getStatuses = (state: SessionState): AttentionStatus[] => getAttentionStatuses(createListItem(state));

function createRecordUpdate({ session, shard }: SessionKeys, state: SessionState): IndexUpdate {
  const { latestSender, agent = DEFAULT_AGENT } = state;
  // The record has the key already, so the search text repeats it only if it has capitals.
  const texts = [latestSender?.id, latestSender?.name, foldCase(session) !== session && session];
  const searchText = foldCase(texts.filter(Boolean).join('\n'));
  return {
    directoryKey: shard.directoryKey,
    label: [searchText, encodeName(getTenant(state), DEFAULT_TENANT), encodeName(agent, DEFAULT_AGENT)],
  };
}
