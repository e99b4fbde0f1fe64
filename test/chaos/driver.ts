import { setTimeout as sleep } from 'node:timers/promises';
import { evolve, getNextRelay, INITIAL_STATE, type SessionEvent } from '#libs/session';
import type { LoadBalancedClient } from './balancer.ts';
import { filterEvents, STALL_TIMEOUT_MS, type UsageRow } from './checker/index.ts';
import { expandWeights, Random } from './random.ts';
import {
  computeChecksum,
  SessionRecord,
  TENANT_CONCURRENCY,
  TENANTS,
  type SentMessage,
  type SessionKind,
} from './records.ts';
import { generateSchedule, generateScript, type ScriptStep } from './script.ts';

/** Messages per second per session, approximately the throughput of its runs. */
const SESSION_RATE = 2;
/** The maximum schedule lag that is compensated by sending faster. */
const MAX_CATCH_UP_MS = 2000;
const STREAMED_SESSION_RATIO = 0.25;
const CRON_SESSION_RATIO = 0.25;
/** A shorter script could delete its schedule before a timed-out PUT arrives and restores it. */
const MIN_CRON_SCRIPT_LENGTH = 20;
/** Enough to reach the tenant's concurrency often. */
const LIMITED_CLIENT_COUNT = TENANT_CONCURRENCY + 3;
const PAGE_SIZE = 1000;
const WEIGHTED_SESSION_KINDS = expandWeights({ strict: 4, codex: 1, plain: 25 });

interface SessionInfo {
  state: string;
  waiting: unknown[];
  seq: number;
}

/** Simulates senders, approvers and SSE readers, and records the responses. */
export class TrafficDriver {
  postedCount = 0;
  readonly #api: LoadBalancedClient;
  readonly #records: Map<string, SessionRecord>;
  readonly #seed: number;
  readonly #messageCount: number;
  readonly #sessionKinds: SessionKind[];
  #scriptedCount = 0;
  #scheduledCount = 0;
  #nextBurstAt = Date.now();

  constructor(
    api: LoadBalancedClient,
    records: Map<string, SessionRecord>,
    options: { seed: number; messages: number; sessions?: SessionKind[] },
  ) {
    this.#api = api;
    this.#records = records;
    this.#seed = options.seed;
    this.#messageCount = options.messages;
    this.#sessionKinds = options.sessions ?? WEIGHTED_SESSION_KINDS;
  }

  /** Distributes the messages over `getRemainingMs()`, and resolves once every session is idle or stalled. */
  async sendTraffic(getRemainingMs: () => number): Promise<void> {
    const idlePromises: Promise<void>[] = [];
    const messagesPerClient = Math.ceil((SESSION_RATE * getRemainingMs()) / 1000);
    const runClient = async (_: unknown, clientIndex: number) => {
      while (this.#scriptedCount < this.#messageCount) {
        const number = this.#records.size + 1;
        const kind = this.#sessionKinds[number % this.#sessionKinds.length];
        const record = new SessionRecord(`chat-${number}`, kind, selectTenant(clientIndex));
        const random = new Random(this.#seed, record.key);
        const length = Math.min(random.nextInteger(5, 75), messagesPerClient, this.#messageCount - this.#scriptedCount);
        this.#scriptedCount += length;
        this.#records.set(record.key, record);
        const reader = random.nextBoolean(STREAMED_SESSION_RATIO) ? this.#startStreamReader(record) : undefined;
        if (length >= MIN_CRON_SCRIPT_LENGTH && random.nextBoolean(CRON_SESSION_RATIO)) await this.#putSchedule(record);
        for (const burst of generateScript(record, length, random)) {
          await this.#waitForBurstSlot(burst.length, getRemainingMs());
          for (const step of burst) await this.#executeStep(record, step);
        }
        if (record.hasSchedule) await this.#api.sendRequest('DELETE', getSchedulePath(record), [204, 404]);
        idlePromises.push(this.#waitUntilIdle(record).finally(() => reader?.abort()));
        // Otherwise the tenant's backlog could grow until its sessions count as stalled.
        if (record.tenant === TENANTS.limited) await idlePromises.at(-1);
      }
    };
    await Promise.all(Array.from({ length: Math.ceil(this.#messageCount / messagesPerClient) }, runClient));
    await Promise.all(idlePromises);
  }

  /** Approves most calls, denies some, and lets the others expire. */
  async decideApproval(record: SessionRecord, callId: string): Promise<void> {
    const random = new Random(this.#seed, callId);
    if (random.nextBoolean(0.05)) return;
    const decision = { approve: random.nextBoolean(0.75), confirmed: false };
    record.decisions.set(callId, decision);
    const path = `${getSessionPath(record)}/approvals/${callId}`;
    // The model emits the call before `approval.requested` is stored, and the call may never be stored: retry on 404.
    for (let attempt = 1; attempt <= 3; attempt++) {
      await sleep(random.nextInteger(20, 400));
      const { status } = await this.#api.sendRequest('POST', path, [200, 404, 409], { approve: decision.approve });
      decision.confirmed = status === 200;
      if (status !== 404) return;
    }
  }

  async readLog(record: SessionRecord): Promise<SessionEvent[]> {
    const log: SessionEvent[] = [];
    for (;;) {
      const path = `${getSessionPath(record)}/events?after=${log.at(-1)?.seq ?? 0}&limit=${PAGE_SIZE}`;
      const { events = [] } = (await this.#api.sendRequest<{ events?: SessionEvent[] }>('GET', path, [200])).body;
      log.push(...events);
      if (events.length < PAGE_SIZE) return log;
    }
  }

  async readUsage(fromMs: number): Promise<UsageRow[]> {
    const path = `/v1/usage?from=${new Date(fromMs).toISOString().slice(0, 10)}`;
    return (await this.#api.sendRequest<{ rows: UsageRow[] }>('GET', path, [200])).body.rows;
  }

  async #putSchedule(record: SessionRecord): Promise<void> {
    const payload = { ...generateSchedule(record), agent: record.agent, tenant: record.tenant };
    record.hasSchedule = (await this.#api.sendRequest('PUT', getSchedulePath(record), [200], payload)).status === 200;
  }

  async #waitForBurstSlot(messages: number, remainingMs: number): Promise<void> {
    const at = Math.max(this.#nextBurstAt, Date.now() - MAX_CATCH_UP_MS);
    const unscheduledMs = Math.max(0, Date.now() + remainingMs - at);
    this.#nextBurstAt = at + (unscheduledMs * messages) / (this.#messageCount - this.#scheduledCount);
    this.#scheduledCount += messages;
    await sleep(Math.max(0, at - Date.now()));
  }

  async #executeStep(record: SessionRecord, { post, delayMs, pauseMs, nextAction }: ScriptStep): Promise<void> {
    if (delayMs) post.scheduledAt = Date.now() + delayMs;
    const sent: SentMessage = { post, acknowledgedSeqs: [] };
    const path = `${getSessionPath(record)}/messages`;
    const postMessage = async () => {
      const { status, body } = await this.#api.sendRequest<{ seq: number }>('POST', path, [202], {
        ...post,
        agent: record.agent,
        tenant: record.tenant,
      });
      if (status === 202) sent.acknowledgedSeqs.push(body.seq);
    };
    const modifyMessage = async (method: string, payload?: unknown) =>
      (await this.#api.sendRequest(method, `${path}/${post.id}`, [200, 409], payload)).status === 200;

    record.sent.push(sent);
    await Promise.all([postMessage(), nextAction === 'race' && postMessage()]);
    this.postedCount++;
    await sleep(pauseMs);
    if (nextAction === 'repeat') await postMessage();
    if (nextAction === 'withdraw') sent.withdrawal = { confirmed: await modifyMessage('DELETE') };
    if (nextAction === 'edit') {
      const text = `${post.text} Edited.`;
      sent.edit = { text, confirmed: await modifyMessage('PATCH', { text }) };
    }
  }

  #startStreamReader(record: SessionRecord): AbortController {
    const reader = new AbortController();
    const streamedChecksums: number[] = (record.streamedChecksums = []);
    void this.#api.followStream(`${getSessionPath(record)}/events`, reader.signal, (event) =>
      streamedChecksums.push(computeChecksum(event)),
    );
    return reader;
  }

  /** Whether the log still ends at `seq`, and has no pending message, task, relay or delivery. */
  async #isLogComplete(record: SessionRecord, seq: number): Promise<boolean> {
    const log = await this.readLog(record);
    const settledIds = new Set(filterEvents(log, 'message.settled').map(({ messageId }) => messageId));
    const countEvents = (type: SessionEvent['type']) => filterEvents(log, type).length;
    return (
      log.length === seq &&
      filterEvents(log, 'message.received').every(({ messageId }) => settledIds.has(messageId)) &&
      countEvents('task.started') === countEvents('task.ended') &&
      !getNextRelay(log.reduce(evolve, INITIAL_STATE)) &&
      countEvents('delivery.queued') === countEvents('delivery.completed')
    );
  }

  /** Polls with GET only, so it cannot reactivate a stalled session. */
  async #waitUntilIdle(record: SessionRecord): Promise<void> {
    let lastProgress = { seq: 0, at: Date.now() };
    while (Date.now() - lastProgress.at < STALL_TIMEOUT_MS) {
      await sleep(1000);
      const { state, waiting, seq } = (await this.#api.sendRequest<SessionInfo>('GET', getSessionPath(record), [200]))
        .body;
      const isIdle = state === 'idle' && waiting.length === 0 && (record.streamedChecksums?.length ?? seq) >= seq;
      if (isIdle && (await this.#isLogComplete(record, seq))) return;
      if (seq !== lastProgress.seq) lastProgress = { seq, at: Date.now() };
    }
  }
}

const getSessionPath = ({ key }: SessionRecord): string => `/v1/sessions/${key}`;
const getSchedulePath = (record: SessionRecord): string => `${getSessionPath(record)}/schedules/cron`;

function selectTenant(clientIndex: number): string {
  if (clientIndex < LIMITED_CLIENT_COUNT) return TENANTS.limited;
  return clientIndex % 2 === 0 ? TENANTS.weighted : TENANTS.plain;
}
