import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { Delta, EventOf, Message, Mode, QueueSettings, Route, Sender, SessionEvent } from '#libs/session';
import { getBody, type ApiResponse, type ApiClient } from './api-client.ts';
import type { RequestQueue } from './request-queue.ts';
import type { CallSpec, ModelRequest } from './model-server.ts';
import type { ToolRun } from './tool-server.ts';
import { waitUntil } from './wait-until.ts';

export interface MessageFields {
  id?: string;
  mode?: Mode;
  sender?: Sender;
  route?: Route;
  commands?: boolean;
  tenant?: string;
  kind?: 'event';
  wake?: boolean;
  scheduledAt?: string | number;
  context?: unknown;
}

export interface SessionView {
  key: string;
  state: 'idle' | 'running';
  settings: QueueSettings;
  waiting: Message[];
}

/** What an SSE stream has brought so far. It does not reconnect. */
export interface FollowedStream {
  events: SessionEvent[];
  deltas: Delta[];
  close(): void;
}

const PAGE = 1000;

/** One session from outside: its HTTP API, and what it asks of the model and the tools. */
export class Session {
  readonly key: string;
  readonly path: string;
  readonly api: ApiClient;
  readonly model: RequestQueue<ModelRequest>;
  readonly tools: RequestQueue<ToolRun>;

  constructor(key: string, parts: Pick<Session, 'api' | 'model' | 'tools'>) {
    this.key = key;
    this.path = `/v1/sessions/${encodeURIComponent(key)}`;
    this.api = parts.api;
    this.model = parts.model;
    this.tools = parts.tools;
  }

  /** The same session through one replica. */
  withApiClient(api: ApiClient): Session {
    return new Session(this.key, { api, model: this.model, tools: this.tools });
  }

  /** The route's account is the session's key, which is how the model server tells sessions apart. */
  postMessage(text: string, fields: MessageFields = {}): Promise<ApiResponse<Message>> {
    const route = { account: this.key, ...fields.route };
    return this.api.sendRequest('POST', `${this.path}/messages`, { text, ...fields, route });
  }

  /** Posts a message that must be accepted. */
  async send(text: string, fields?: MessageFields): Promise<Message> {
    return getBody(await this.postMessage(text, fields), 202);
  }

  /** Sends a message or a command and waits for its final status. */
  async ask(text: string, fields?: MessageFields): Promise<Message> {
    return this.waitForFinalStatus(await this.send(text, fields));
  }

  /** Starts a run and holds it in its first model request. */
  async startRunAtModelCall(text: string, fields?: MessageFields): Promise<ModelRequest> {
    await this.send(text, fields);
    return this.model.takeNext();
  }

  /** Starts a run and holds it in a tool call. */
  async startRunAtToolCall(text: string, fields?: MessageFields, tool: CallSpec = 'work'): Promise<ToolRun> {
    (await this.startRunAtModelCall(text, fields)).callTools(tool);
    return this.tools.takeNext();
  }

  async getMessage({ id }: { id: string }): Promise<Message> {
    return getBody(await this.api.sendRequest<Message>('GET', this.#getMessagePath(id)), 200);
  }

  async waitForFinalStatus({ id }: { id: string }): Promise<Message> {
    return getBody(await this.api.sendRequest<Message>('GET', `${this.#getMessagePath(id)}?wait=true`), 200);
  }

  edit({ id }: { id: string }, text: string): Promise<ApiResponse<Message>> {
    return this.api.sendRequest('PATCH', this.#getMessagePath(id), { text });
  }

  withdraw({ id }: { id: string }): Promise<ApiResponse<Message>> {
    return this.api.sendRequest('DELETE', this.#getMessagePath(id));
  }

  stop(): Promise<ApiResponse<unknown>> {
    return this.api.sendRequest('POST', `${this.path}/stop`);
  }

  /** `undefined` while the session has no log. */
  async getView(): Promise<SessionView | undefined> {
    const answer = await this.api.sendRequest<SessionView>('GET', this.path);
    return answer.status === 404 ? undefined : getBody(answer, 200);
  }

  /** Waits until nothing runs and nothing waits. */
  async waitUntilIdle(timeoutMs?: number): Promise<void> {
    const isIdle = (view?: SessionView) => !view || (view.state === 'idle' && !view.waiting.length);
    await waitUntil(async () => isIdle(await this.getView()), { description: `${this.key} to fall idle`, timeoutMs });
  }

  async getEvents(): Promise<SessionEvent[]> {
    const events: SessionEvent[] = [];
    for (;;) {
      const path = `${this.path}/events?after=${events.at(-1)?.seq ?? 0}&limit=${PAGE}`;
      const answer = await this.api.sendRequest<{ events: SessionEvent[] }>('GET', path);
      const page = answer.status === 404 ? [] : getBody(answer, 200).events;
      if (!page.length) return events;
      events.push(...page);
    }
  }

  async getEventsByType<Type extends SessionEvent['type']>(type: Type): Promise<EventOf<Type>[]> {
    return (await this.getEvents()).filter((event): event is EventOf<Type> => event.type === type);
  }

  /** Waits for the `nth` event of a type. */
  waitForEvent<Type extends SessionEvent['type']>(type: Type, nth = 1): Promise<EventOf<Type>> {
    return waitUntil(async () => (await this.getEventsByType(type))[nth - 1], {
      description: `${type} number ${nth} in ${this.key}`,
    });
  }

  async followEvents(): Promise<FollowedStream> {
    const closer = new AbortController();
    const following: FollowedStream = { events: [], deltas: [], close: () => closer.abort() };
    const { body } = await fetch(`${this.api.getNextUrl()}${this.path}/events`, {
      headers: { accept: 'text/event-stream', ...this.api.headers },
      signal: closer.signal,
    });
    const read = async () => {
      const frames = body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
      for await (const { event, data } of frames)
        following[event === 'delta' ? 'deltas' : 'events'].push(JSON.parse(data));
    };
    read().catch(() => following.close());
    return following;
  }

  /** Once the session is idle: the texts that each run took, and each text's final status. */
  async getOutcome(): Promise<{ runs: string[][]; statuses: Record<string, string> }> {
    await this.waitUntilIdle();
    const texts = new Map<string, string>();
    const runs: string[][] = [];
    const statuses: Record<string, string> = {};
    for (const event of await this.getEvents()) {
      if (event.type === 'message.received' || event.type === 'message.edited') texts.set(event.messageId, event.text);
      if (event.type === 'run.started') runs.push([]);
      if (event.type === 'run.started' || event.type === 'messages.steered')
        runs.at(-1)!.push(...event.messageIds.map((id) => texts.get(id)!));
      if (event.type === 'message.settled') statuses[texts.get(event.messageId)!] = event.status;
    }
    return { runs, statuses };
  }

  #getMessagePath(id: string): string {
    return `${this.path}/messages/${encodeURIComponent(id)}`;
  }
}
