import { truncateText, MODES } from './message.js';
import { DROP_POLICIES, MAX_CAP, MAX_DEBOUNCE_MS, parseDropPolicy, parseMode, type QueueSettings } from './settings.js';

export type QueueCommand =
  | { action: 'show' | 'reset' }
  | { action: 'set'; settings: Partial<QueueSettings> }
  | { action: 'send'; settings: Partial<QueueSettings>; body: string }
  | { action: 'reject'; problem: string };

const UNIT_MS: Record<string, number> = { '': 1, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DURATION_PART_PATTERN = /(\d+(?:\.\d+)?|\.\d+)(ms|s|m|h|$)/gy;

function parseDuration(text: string): number | undefined {
  const parts = [...text.toLowerCase().matchAll(DURATION_PART_PATTERN)];
  const isFullMatch = parts.length > 0 && parts.map(([part]) => part).join('').length === text.length;
  // "1m30" could mean seconds or milliseconds, so only a lone number may leave out its unit.
  if (!isFullMatch || (parts.length > 1 && !parts.at(-1)![2])) return undefined;
  return Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MS[unit!]!, 0));
}

const keepIfInRange = (value: number | undefined, min: number, max: number): number | undefined =>
  value !== undefined && value >= min && value <= max ? value : undefined;

const QUEUE_OPTIONS = {
  debounce: {
    setting: 'debounceMs',
    parse: (value: string) => keepIfInRange(parseDuration(value), 0, MAX_DEBOUNCE_MS),
    allowed: 'a duration of up to 10 minutes, such as 500ms, 2s or 1m30s',
  },
  cap: {
    setting: 'cap',
    parse: (value: string) => keepIfInRange(/^\d+$/.test(value) ? Number(value) : undefined, 1, MAX_CAP),
    allowed: `a whole number from 1 to ${MAX_CAP}`,
  },
  drop: { setting: 'drop', parse: parseDropPolicy, allowed: `one of ${DROP_POLICIES.join(', ')}` },
} as const;

const OPTION_PATTERN = /^(debounce|cap|drop)\s*[:=]\s*(\S*)/i;
const OPTION_LIKE_PATTERN = /^[\w-]+[:=](?!\/\/)/;

const createRejection = (token: string, problem: string): QueueCommand => ({
  action: 'reject',
  problem: `"${truncateText(token, 40)}" ${problem}. Nothing changed.`,
});

/** Parses the text after `/queue`: a mode and options in any order, and then an optional message. */
export function parseQueueArguments(text: string): QueueCommand {
  if (!text) return { action: 'show' };
  if (/^(reset|default|clear)$/i.test(text)) return { action: 'reset' };

  const settings: Partial<QueueSettings> = {};
  let rest = text;
  while (rest) {
    const option = OPTION_PATTERN.exec(rest);
    const token = option?.[0] ?? rest.split(/\s/, 1)[0]!;
    if (option) {
      const name = option[1]!.toLowerCase() as keyof typeof QUEUE_OPTIONS;
      const { setting, parse, allowed } = QUEUE_OPTIONS[name];
      const value = parse(option[2]!);
      if (value === undefined) return createRejection(token, `is not valid: ${name} takes ${allowed}`);
      Object.assign(settings, { [setting]: value });
    } else if (!settings.mode && parseMode(token)) {
      settings.mode = parseMode(token);
    } else if (rest.split(/\s+/).every((word) => OPTION_LIKE_PATTERN.test(word))) {
      return createRejection(token, `is not an option: the options are ${Object.keys(QUEUE_OPTIONS).join(', ')}`);
    } else if (!settings.mode) {
      return createRejection(token, `is not a mode: the modes are ${MODES.join(', ')}`);
    } else {
      return { action: 'send', settings, body: rest };
    }
    rest = rest.slice(token.length).trimStart();
  }
  return { action: 'set', settings };
}
