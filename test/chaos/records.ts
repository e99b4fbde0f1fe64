// Observations recorded by the driver and the mock agent. The checker compares the event logs with them.
import { crc32 } from 'node:zlib';
import type { Mode, Route, Sender } from '#libs/session';

export const TOOLS = {
  plain: 'work',
  idempotent: 'read',
  needsApproval: 'step',
  task: 'deploy',
  idempotentTask: 'search',
} as const;

export const TENANTS = { limited: 'bank', weighted: 'shop', plain: 'default' } as const;
export const TENANT_CONCURRENCY = 5;

/** The period of every cron schedule. */
export const CRON_PERIOD_MS = 3000;

/** The provider's content filter refuses every request that has this. */
export const REFUSED_TEXT = 'Refused.';
/** What a repair puts in place of an entry's text. */
export const OMISSION_TEXT = '[This content was left out, because the model provider refused it.]';

/** The input of each summary request, by summary text. It is shared, because some inputs do not name their session. */
export type SummaryInputs = Map<string, string>;

/** A `strict` session's provider requires alternating roles, and a `codex` session runs on that runtime. */
export const SESSION_KINDS = ['plain', 'strict', 'codex'] as const;
export type SessionKind = (typeof SESSION_KINDS)[number];

export interface MessagePayload {
  id: string;
  text: string;
  mode?: Mode;
  sender: Sender;
  /** Only an event may have none. */
  route?: Route;
  kind?: 'event';
  wake?: false;
  scheduledAt?: number;
}

export interface SentMessage {
  post: MessagePayload;
  /** The `seq` in each 202. */
  acknowledgedSeqs: number[];
  /** A change that was not confirmed may still have been stored. */
  edit?: { text: string; confirmed: boolean };
  withdrawal?: { confirmed: boolean };
}

export class SessionRecord {
  readonly key: string;
  readonly kind: SessionKind;
  readonly tenant: string;
  /** In order: each message was posted after the previous one was acknowledged. */
  readonly sent: SentMessage[] = [];
  /** By call id. */
  readonly decisions = new Map<string, { approve: boolean; confirmed: boolean }>();
  /** Each history sent to the model, by response text. */
  readonly prompts = new Map<string, HistoryEntry[]>();
  /** Each request to the webhook, in order. */
  readonly deliveries: { id: string; seq: number; text: string }[] = [];
  readonly executions: { callId: string; name: string; pid: number; at: number }[] = [];
  /** The checksum of each event received over SSE, if the session had a reader. */
  streamedChecksums?: number[];
  /** Whether the PUT of its cron schedule was acknowledged. */
  hasSchedule = false;
  readonly #entriesByContent = new Map<string, HistoryEntry>();

  constructor(key: string, kind: SessionKind = 'plain', tenant: string = TENANTS.plain) {
    this.key = key;
    this.kind = kind;
    this.tenant = tenant;
  }

  get agent(): string {
    return this.kind === 'codex' ? 'codex' : 'default';
  }

  /** Equal entries share one object, because each prompt repeats most of the previous one. */
  addPrompt(responseText: string, entries: HistoryEntry[]): void {
    const internEntry = (entry: HistoryEntry) => this.#entriesByContent.getOrInsert(entry.role + entry.text, entry);
    this.prompts.set(responseText, entries.map(internEntry));
  }

  get refusedMessageCount(): number {
    return this.sent.filter(({ post }) => post.text.includes(REFUSED_TEXT)).length;
  }
}

/** A history entry without its message header or summary prefix. */
export interface HistoryEntry {
  role: string;
  text: string;
}

/** Keeps the last line of `text` or, of a full queue's summary, every quoted message. */
export function createHistoryEntry(role: string, text: string): HistoryEntry {
  const lines = text.split('\n');
  const firstQuoteIndex = lines.findIndex((line) => line.startsWith('{"from":'));
  return { role, text: firstQuoteIndex < 0 ? lines.at(-1)! : lines.slice(firstQuoteIndex).join('\n') };
}

export const computeChecksum = (value: unknown): number => crc32(JSON.stringify(value));

export class CounterMap extends Map<string, number> {
  increment(name: string, count = 1): void {
    this.set(name, (this.get(name) ?? 0) + count);
  }
}
