import { MODES, type Mode } from './message.js';

export const DROP_POLICIES = ['new', 'old', 'summarize'] as const;
export type DropPolicy = (typeof DROP_POLICIES)[number];

export interface QueueSettings {
  mode: Mode;
  debounceMs: number;
  cap: number;
  drop: DropPolicy;
}

export const DEFAULT_SETTINGS: QueueSettings = { mode: 'steer', debounceMs: 500, cap: 500, drop: 'new' };
export const MAX_DEBOUNCE_MS = 600_000;
export const MAX_CAP = 10_000;
/** The text that may wait in one session, whatever its cap. */
export const MAX_WAITING_CHARS = 20_000_000;

const MODE_ALIASES = new Map<string, Mode>([
  ...MODES.map((mode) => [mode, mode] as const),
  ['steering', 'steer'],
  ['followups', 'followup'],
  ['follow-up', 'followup'],
  ['follow-ups', 'followup'],
  ['coalesce', 'collect'],
  ['abort', 'interrupt'],
]);

const DROP_POLICY_ALIASES = new Map<string, DropPolicy>([
  ...DROP_POLICIES.map((policy) => [policy, policy] as const),
  ['newest', 'new'],
  ['oldest', 'old'],
  ['summary', 'summarize'],
]);

export const parseMode = (word: string): Mode | undefined => MODE_ALIASES.get(word.trim().toLowerCase());
export const parseDropPolicy = (word: string): DropPolicy | undefined =>
  DROP_POLICY_ALIASES.get(word.trim().toLowerCase());
