import { DeltaCursor } from '#libs/common/delta-cursor';
import { createRandomId } from '#libs/common/random-id';
import type {
  FailedRun,
  Message,
  MessagePage,
  OperatorReply,
  ScheduleView,
  SessionSnapshot,
  SkippedEvents,
  ViewName,
} from '#libs/session';
import { ProblemError, SteerqError } from './errors.js';
import { sleep } from './retry.js';
import type { RequestOptions, Transport } from './transport.js';
import type {
  ApprovalTarget,
  CallOptions,
  DecisionInView,
  DecisionOptions,
  DeltaEvent,
  EventInView,
  SessionInView,
  SenderOptions,
  FailuresOptions,
  FollowOptions,
  MessagesOptions,
  NewAttachment,
  NewMessage,
  NewSchedule,
  RetryOptions,
  RewindOptions,
  TaskInView,
} from './types.js';

/** The server holds a long poll for five minutes, then responds with 202. */
const LONG_POLL_TIMEOUT_MS = 330_000;
/** A replica that is shutting down responds with 202 at once, and must not be polled in a tight loop. */
const LONG_POLL_DELAY_MS = 100;
/** The server's timeout for receiving a request is one minute. */
const ATTACHMENT_TIMEOUT_MS = 70_000;
const EXPORT_IMPORT_TIMEOUT_MS = 300_000;
const RECONNECT_DELAY_MS = 100;
const EVENTS_PER_PAGE = 1000;

/** One conversation. */
export class Session<View extends ViewName = 'full'> {
  readonly #transport: Transport;
  readonly #path: string;

  constructor(
    transport: Transport,
    readonly key: string,
  ) {
    this.#transport = transport;
    this.#path = `/v1/sessions/${encodePathSegment('A session key', key)}`;
  }

  /** Resolves once the message is durable. */
  async send(message: string | NewMessage, { signal }: CallOptions = {}): Promise<Message> {
    const body = createMessageBody(message);
    try {
      const idleTimeoutMs = body.attachments && ATTACHMENT_TIMEOUT_MS;
      return await this.#requestBody({ method: 'POST', path: `${this.#path}/messages`, body, signal, idleTimeoutMs });
    } catch (error) {
      throw attachMessageId(error, body.id);
    }
  }

  /** `send`, then `wait`, in one request unless that request fails or times out. */
  async ask(message: string | NewMessage, { signal }: CallOptions = {}): Promise<Message> {
    const body = createMessageBody(message);
    const path = `${this.#path}/messages?wait=true`;
    try {
      const request = { method: 'POST', path, body, signal, idleTimeoutMs: LONG_POLL_TIMEOUT_MS } as const;
      const response = await this.#transport.requestJsonOnce<Message>(request);
      if (response.status === 200) return response.body;
    } catch (error) {
      // The long poll does not count towards `retryForMs`, so the backoff starts here.
      await this.#transport.createBackoff({ signal }).waitForRetry(attachMessageId(error, body.id));
      await this.send(body as NewMessage, { signal });
    }
    return this.wait(body.id, { signal });
  }

  /** Resolves once the message's status is final, with no timeout and across server restarts. `scheduled` is not final. */
  async wait(id: string, { signal }: CallOptions = {}): Promise<Message> {
    const request = {
      path: `${this.#getMessagePath(id)}?wait=true`,
      signal,
      idleTimeoutMs: LONG_POLL_TIMEOUT_MS,
      retryForMs: Infinity,
    };
    for (;;) {
      const { status, body } = await this.#transport.requestJson<Message>(request);
      if (status === 200) return body;
      await sleep(LONG_POLL_DELAY_MS, signal);
    }
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<Message> {
    return this.#requestBody({ path: this.#getMessagePath(id), signal });
  }

  /** Rejects with a 409 once a run has taken the message. */
  async edit(id: string, text: string, { signal }: CallOptions = {}): Promise<Message> {
    return this.#changeMessage(id, { method: 'PATCH', body: { text }, signal }, (message) => message.text === text);
  }

  /** Rejects with a 409 once a run has taken the message. */
  async withdraw(id: string, { signal }: CallOptions = {}): Promise<Message> {
    return this.#changeMessage(id, { method: 'DELETE', signal }, (message) => message.status === 'cancelled');
  }

  /** Resolves to the new message, and a repeat to the same one. Rejects with a 409 if the message did not fail. */
  async retry(id: string, { wholeRun = false, signal }: RetryOptions = {}): Promise<Message> {
    return this.#requestBody({
      method: 'POST',
      path: `${this.#getMessagePath(id)}/retry?wholeRun=${wholeRun}`,
      signal,
    });
  }

  /** Sends a given-up delivery again. `deliverySeq` is that of its `delivery.failed`. A repeat has `duplicate`. */
  async retryDelivery(
    deliverySeq: number,
    { signal }: CallOptions = {},
  ): Promise<{ deliverySeq: number; duplicate?: true }> {
    return this.#requestBody({ method: 'POST', path: `${this.#path}/deliveries/${deliverySeq}/retry`, signal });
  }

  /** The newest messages and replies before `before`, oldest first. There may be more while the page has `before`. */
  async messages({ before, limit = 50, signal }: MessagesOptions = {}): Promise<MessagePage> {
    const path = `${this.#path}/messages?limit=${limit}${before === undefined ? '' : `&before=${before}`}`;
    return this.#requestBody({ path, signal });
  }

  /**
   * Replaces the history from the message `messageId` on, and resolves to the new message.
   * Without `text` it regenerates the answer.
   */
  async rewind(messageId: string, { signal, ...fields }: RewindOptions = {}): Promise<Message> {
    const body = { ...createMessageBody(fields), messageId };
    try {
      const request = { method: 'POST', path: `${this.#path}/rewind`, body, signal } as const;
      return await this.#requestBody({ ...request, idleTimeoutMs: ATTACHMENT_TIMEOUT_MS });
    } catch (error) {
      throw attachMessageId(error, body.id);
    }
  }

  /** The failed runs with their messages that are neither retried nor dismissed, oldest first. */
  async failures({ since = 0, code, signal }: FailuresOptions = {}): Promise<FailedRun[]> {
    const path = `${this.#path}/failures?${new URLSearchParams({ since: String(since), ...(code && { code }) }).toString()}`;
    return (await this.#requestBody<{ failures: FailedRun[] }>({ path, signal })).failures;
  }

  /** Aborts the run and cancels the waiting messages. It is sent as a message with an id, so a retry cannot stop later work. */
  stop(from: Pick<NewMessage, 'id' | 'sender' | 'route'> = {}, options?: CallOptions): Promise<Message> {
    return this.send({ ...from, text: '/stop' }, options);
  }

  /** Rejects with a 409 if the call is already decided. It is not retried: check `info` after a failure. */
  approve(call: ApprovalTarget, options?: DecisionOptions): Promise<DecisionInView<View>> {
    return this.#decideApproval(call, true, options);
  }

  deny(call: ApprovalTarget, options?: DecisionOptions): Promise<DecisionInView<View>> {
    return this.#decideApproval(call, false, options);
  }

  /** Pauses the agent so that an operator can reply: messages are stored, and start no run. */
  async pause({ sender, signal }: SenderOptions = {}): Promise<void> {
    await this.#requestBody({ method: 'POST', path: `${this.#path}/pause`, body: { sender }, signal });
  }

  /** Posts a person's reply into a paused session. It answers the messages that wait on its route. */
  async reply(
    reply: string | OperatorReply,
    { signal }: CallOptions = {},
  ): Promise<{ messageIds: string[]; duplicate?: true }> {
    const fields = typeof reply === 'string' ? { text: reply } : reply;
    const body = { ...fields, id: fields.id ?? createRandomId() };
    return this.#requestBody({ method: 'POST', path: `${this.#path}/replies`, body, signal });
  }

  async resume({ sender, signal }: SenderOptions = {}): Promise<void> {
    await this.#requestBody({ method: 'POST', path: `${this.#path}/resume`, body: { sender }, signal });
  }

  /** Creates the schedule `id`, or replaces it. */
  async putSchedule(id: string, body: NewSchedule, { signal }: CallOptions = {}): Promise<ScheduleView> {
    return this.#requestBody({ method: 'PUT', path: this.#getSchedulePath(id), body, signal });
  }

  /** Includes the reminders that the agent has set. */
  async listSchedules({ signal }: CallOptions = {}): Promise<ScheduleView[]> {
    const path = `${this.#path}/schedules`;
    return (await this.#requestBody<{ schedules: ScheduleView[] }>({ path, signal })).schedules;
  }

  /** Resolves to false if there was no such schedule. */
  async deleteSchedule(id: string, { signal }: CallOptions = {}): Promise<boolean> {
    return this.#deleteResource(this.#getSchedulePath(id), signal);
  }

  /** The background tasks that have not ended. */
  async listTasks({ signal }: CallOptions = {}): Promise<TaskInView<View>[]> {
    return (await this.#requestBody<{ tasks: TaskInView<View>[] }>({ path: `${this.#path}/tasks`, signal })).tasks;
  }

  /** Resolves to false if there was no such task, or it had ended. */
  async cancelTask(id: string, { signal }: CallOptions = {}): Promise<boolean> {
    return this.#deleteResource(`${this.#path}/tasks/${encodePathSegment('A task id', id)}`, signal);
  }

  /** The bytes of an attachment. */
  async attachment(id: string, { signal }: CallOptions = {}): Promise<Uint8Array> {
    const path = `${this.#path}/attachments/${encodePathSegment('An attachment id', id)}`;
    return this.#transport.requestBytes({ path, signal, idleTimeoutMs: ATTACHMENT_TIMEOUT_MS });
  }

  /** Resolves to `undefined` before the session's first message. */
  async info({ signal }: CallOptions = {}): Promise<SessionInView<View> | undefined> {
    try {
      return await this.#requestBody<SessionInView<View>>({ path: this.#path, signal });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** The internal state, whose shape changes between releases. It needs the operator token. */
  snapshot({ signal }: CallOptions = {}): Promise<SessionSnapshot> {
    return this.#requestBody({ path: `${this.#path}/snapshot`, signal });
  }

  /** The whole session, as the text of a file that `import` takes. */
  export({ signal }: CallOptions = {}): Promise<string> {
    const request = { path: `${this.#path}/export`, signal, idleTimeoutMs: EXPORT_IMPORT_TIMEOUT_MS };
    return this.#transport.requestText(request, 'application/x-ndjson');
  }

  /** Creates this session from an export. Rejects with a 409 if it exists, so it is never retried. */
  async import(file: string | Blob, { signal }: CallOptions = {}): Promise<{ key: string; seq: number }> {
    const request = {
      method: 'POST',
      path: `${this.#path}/import`,
      file,
      signal,
      idleTimeoutMs: EXPORT_IMPORT_TIMEOUT_MS,
    } as const;
    return (await this.#transport.requestJsonOnce<{ key: string; seq: number }>(request)).body;
  }

  /** Stops the session and removes all of it. Resolves to false if there was nothing to erase. */
  async erase({ signal }: CallOptions = {}): Promise<boolean> {
    return this.#deleteResource(this.#path, signal);
  }

  /** The stored events, oldest first. */
  async *events({ after = 0, signal }: FollowOptions = {}): AsyncGenerator<EventInView<View>, void> {
    for (;;) {
      const path = `${this.#path}/events?after=${after}&limit=${EVENTS_PER_PAGE}`;
      const { events } = await this.#requestBody<{ events: (EventInView<View> | SkippedEvents)[] }>({ path, signal });
      if (events.length === 0) return;
      after = events.at(-1)!.seq;
      for (const event of events) if (event.type !== 'events.skipped') yield event;
    }
  }

  /**
   * The log, then each new event and the model's text as they come. It ends when `signal` aborts.
   * After a lost connection it resumes with no event and no text of the current model call missed or repeated.
   */
  async *follow({ after = 0, signal }: FollowOptions = {}): AsyncGenerator<EventInView<View> | DeltaEvent, void> {
    const getPath = (): string => `${this.#path}/events?after=${after}`;
    const deltaCursor = new DeltaCursor();
    while (!signal?.aborted) {
      for await (const { event, id, data } of this.#transport.followEvents(getPath, signal)) {
        if (id) after = Number(id);
        const item =
          event === 'delta'
            ? deltaCursor.applyDelta({ ...(JSON.parse(data) as DeltaEvent), type: event })
            : (JSON.parse(data) as EventInView<View>);
        // A new stream starts with the text so far.
        if (item === 'gap') break;
        if (item) yield item as EventInView<View> | DeltaEvent;
      }
      if (!signal?.aborted) await sleep(RECONNECT_DELAY_MS);
    }
  }

  /** A retry gets a 409 if the previous attempt was applied and its response lost, so `isApplied` checks the message. */
  async #changeMessage(
    id: string,
    request: Omit<RequestOptions, 'path'>,
    isApplied: (message: Message) => boolean,
  ): Promise<Message> {
    try {
      return await this.#requestBody({ ...request, path: this.#getMessagePath(id) });
    } catch (error) {
      const message = hasStatus(error, 409) && (await this.get(id, request));
      if (message && isApplied(message)) return message;
      throw error;
    }
  }

  async #decideApproval(
    call: ApprovalTarget,
    approve: boolean,
    { signal, ...fields }: DecisionOptions = {},
  ): Promise<DecisionInView<View>> {
    const [callId, request] = typeof call === 'string' ? [call] : [call.callId, call.seq];
    const path = `${this.#path}/approvals/${encodePathSegment('A call id', callId)}`;
    const body = { ...fields, approve, request };
    return (await this.#transport.requestJsonOnce<DecisionInView<View>>({ method: 'POST', path, body, signal })).body;
  }

  /** Resolves to false on a 404. */
  async #deleteResource(path: string, signal?: AbortSignal): Promise<boolean> {
    try {
      await this.#transport.requestText({ method: 'DELETE', path, signal }, 'application/json');
      return true;
    } catch (error) {
      if (hasStatus(error, 404)) return false;
      throw error;
    }
  }

  async #requestBody<Body = Message>(request: RequestOptions): Promise<Body> {
    return (await this.#transport.requestJson<Body>(request)).body;
  }

  #getSchedulePath(id: string): string {
    return `${this.#path}/schedules/${encodePathSegment('A schedule id', id)}`;
  }

  #getMessagePath(id: string): string {
    return `${this.#path}/messages/${encodePathSegment('A message id', id)}`;
  }
}

const hasStatus = (error: unknown, status: number): boolean => error instanceof ProblemError && error.status === status;

function createMessageBody(message: string | Partial<NewMessage>): Partial<NewMessage> & { id: string } {
  const fields: Partial<NewMessage> = typeof message === 'string' ? { text: message } : message;
  // JSON encodes NaN and an invalid Date as null, which would send the message immediately.
  if (typeof fields.scheduledAt !== 'string' && !Number.isFinite(Number(fields.scheduledAt ?? 0)))
    throw new SteerqError(`scheduledAt is not a valid time: ${String(fields.scheduledAt)}.`);
  return { ...fields, id: fields.id ?? createRandomId(), attachments: fields.attachments?.map(encodeAttachment) };
}

const encodeAttachment = ({ data, ...fields }: NewAttachment): NewAttachment => ({
  ...fields,
  data: typeof data === 'string' ? data : data.toBase64(),
});

function attachMessageId(error: unknown, id: string): unknown {
  if (error instanceof SteerqError) error.messageId = id;
  return error;
}

/** Rejects "", "." and "..", which URL normalization would turn into the path of another endpoint. */
function encodePathSegment(description: string, value: string): string {
  if (['', '.', '..'].includes(value)) throw new SteerqError(`${description} cannot be "${value}".`);
  return encodeURIComponent(value);
}
