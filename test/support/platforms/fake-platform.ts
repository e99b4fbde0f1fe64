import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { listenOnLoopback, waitUntil } from '../index.ts';

export const BOT = { id: '9000', name: 'example_bot' };
export const [ANN, BEN, UNAUTHORIZED_USER, OTHER_BOT] = ['1001', '1002', '666', '9001'];

export interface SentFile {
  name: string;
  mediaType: string;
  data: Buffer;
  /** Telegram's fake sends every `audio/ogg` as a voice note. */
  isVoice?: boolean;
  /** Overrides for the size and URL that the update declares. */
  size?: number;
  url?: string;
}

export interface MessageOptions {
  from?: string;
  mention?: boolean;
  /** Whether it replies to a message from the bot. */
  reply?: boolean;
  /** A user's message that it replies to. */
  quoted?: UserMessage;
  thread?: string;
  file?: SentFile;
  album?: string;
  /** Fields in the platform's own format, which override the generated ones. */
  fields?: object;
}

export interface UserMessage extends MessageOptions {
  id: string;
  from: string;
  text: string;
}

export interface BotMessage {
  id: string;
  thread?: string;
  /** Its text after each write, the latest last. */
  versions: string[];
  text: string;
  buttons: string[];
  /** The request that last wrote it. */
  request: Record<string, unknown>;
}

export interface FakeResponse {
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
}

/** A fault that a test injects into one write. `noResponse` stores the message and never responds. */
export type WriteFault = 'error' | 'unauthorized' | 'forbidden' | 'noResponse' | { retryAfter: number };

/** A multipart request's fields, and its file as `NAME: CONTENT`. */
export function parseUpload(body: string) {
  const parts = [...body.matchAll(/; ?name="(.*?)"(?:; ?filename="(.*?)")?\r\n(?:.+\r\n)*\r\n([^]*?)\r\n--/g)];
  const [, , fileName, content] = parts.find((part) => part[2])!;
  const fields = Object.fromEntries(parts.map(([, name, , value]) => [name, value])) as Record<string, string>;
  return { fields, content: content!, text: `${fileName}: ${content}` };
}

export interface FakeRequest {
  method: string;
  path: string;
  headers: IncomingMessage['headers'];
  body: string;
  response: ServerResponse;
}

/** One chat, as its users see it. */
export class Chat {
  readonly messages: BotMessage[] = [];
  readonly reactions: Record<string, string> = {};
  /** Each write consumes one entry, in order. */
  readonly injectedFaults: (WriteFault | undefined)[] = [];
  typingCount = 0;
  writeCount = 0;
  /** The earliest time at which the platform accepts the next write. */
  nextWriteAt = 0;
  onMessage?: (message: BotMessage) => void;
  readonly id: string;
  readonly isGroup: boolean;
  readonly platform: FakePlatform;

  constructor(platform: FakePlatform, id: string, isGroup: boolean) {
    this.platform = platform;
    this.id = id;
    this.isGroup = isGroup;
  }

  get texts(): string[] {
    return this.messages.map((message) => message.text);
  }

  sendMessage(text: string, options: MessageOptions = {}): UserMessage {
    const message = { id: this.platform.createMessageId(), from: ANN, text: text, ...options };
    this.platform.postMessage(this, message);
    return message;
  }

  /** Returns the bot's texts once there are at least `count`. */
  async waitForMessages(count: number): Promise<string[]> {
    await waitUntil(() => this.messages.length >= count, {
      description: `${count} messages in ${this.platform.name}:${this.id}`,
    });
    return this.texts;
  }
}

/** A chat platform on loopback. A request that the real one would reject, or that would ping users, is a violation. */
export abstract class FakePlatform {
  url = '';
  readonly violations: string[] = [];
  /** Updates that the bot has not acknowledged, on platforms that use acknowledgements. */
  unacknowledgedCount = 0;
  /** steerq's origin, for a platform that posts its updates. */
  getTargetUrl: () => string | undefined = () => undefined;
  /** Each download waits for this. */
  downloadGate?: Promise<void>;
  downloadCount = 0;
  /** The contents of the files whose next download fails. */
  readonly failingDownloads = new Set<string>();
  abstract readonly channel: 'telegram' | 'slack' | 'discord' | 'teams' | 'whatsapp';
  readonly account?: string;
  protected readonly chats = new Map<string, Chat>();
  protected readonly files = new Map<string, Buffer>();
  protected readonly server = createServer({ keepAliveTimeout: 600_000, noDelay: true }, (request, response) => {
    void this.#serveRequest(request, response);
  });
  #lastId = 0;

  constructor(account?: string) {
    this.account = account;
  }

  get name(): string {
    return [this.channel, this.account].filter(Boolean).join('.');
  }

  /** Its part of steerq's configuration. */
  abstract get config(): object;
  abstract get secrets(): string[];
  abstract postMessage(chat: Chat, message: UserMessage): void;
  abstract editMessage(chat: Chat, message: UserMessage): void;
  abstract pressButton(chat: Chat, message: BotMessage, button: string, from: string): void;
  protected abstract formatChatId(serialNumber: number, isGroup: boolean): string;
  protected abstract handleRequest(request: FakeRequest): FakeResponse | Promise<FakeResponse>;
  protected abstract createErrorResponse(status: number, cause: string, retryAfter?: number): FakeResponse;
  /** The minimum interval between two writes. */
  protected abstract getWriteIntervalMs(chat: Chat): number;

  async start(): Promise<this> {
    this.url = `http://127.0.0.1:${await listenOnLoopback(this.server)}`;
    return this;
  }

  async stop(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  createChat({ isGroup = false } = {}): Chat {
    const chat = new Chat(this, this.formatChatId(this.getNextId(), isGroup), isGroup);
    this.chats.set(chat.id, chat);
    return chat;
  }

  createMessageId(): string {
    return String(this.getNextId());
  }

  protected getNextId(): number {
    return ++this.#lastId;
  }

  protected async serveFile(path: string): Promise<FakeResponse> {
    this.downloadCount++;
    if (this.failingDownloads.delete(String(this.files.get(path)))) return { status: 502, body: {} };
    await this.downloadGate;
    return { body: this.files.get(path) };
  }

  protected reportViolation(cause: string, status = 400, retryAfter?: number): FakeResponse {
    this.violations.push(`${this.name}: ${cause}`);
    return this.createErrorResponse(status, cause, retryAfter);
  }

  /** Creates or edits a message, and enforces the platform's rate limit. */
  protected writeMessage(
    chat: Chat,
    fields: Omit<BotMessage, 'id' | 'versions'>,
    createResponse: (id: string) => FakeResponse,
    editedId?: string,
  ): FakeResponse | Promise<never> {
    const now = performance.now();
    if (now < chat.nextWriteAt)
      return this.reportViolation(`a write to ${chat.id} came ${chat.nextWriteAt - now} ms early`, 429, 1);
    const injectedFault = chat.injectedFaults.shift();
    chat.writeCount++;
    if (injectedFault === 'error') return this.createErrorResponse(502, 'Bad Gateway');
    if (injectedFault === 'unauthorized') return this.createErrorResponse(401, 'invalid_auth');
    if (injectedFault === 'forbidden') return this.createErrorResponse(403, `blocked ${this.secrets[0]}`);
    if (typeof injectedFault === 'object') {
      chat.nextWriteAt = now + injectedFault.retryAfter * 1000;
      return this.createErrorResponse(429, 'Too Many Requests', injectedFault.retryAfter);
    }
    chat.nextWriteAt = now + this.getWriteIntervalMs(chat);

    let message = chat.messages.find(({ id }) => id === editedId);
    if (editedId && !message) return this.createErrorResponse(400, 'message to edit not found');
    if (!message) chat.messages.push((message = { ...fields, id: this.createMessageId(), versions: [] }));
    Object.assign(message, { text: fields.text, request: fields.request });
    message.versions.push(fields.text);
    chat.onMessage?.(message);
    return injectedFault === 'noResponse' ? new Promise<never>(() => {}) : createResponse(message.id);
  }

  /** Posts an update until steerq responds with 2xx, as the platforms do. */
  protected async postUntilAcknowledged(path: string, createRequest: () => RequestInit): Promise<void> {
    this.unacknowledgedCount++;
    while (this.server.listening) {
      const origin = this.getTargetUrl();
      const response = origin && (await fetch(origin + path, { method: 'POST', ...createRequest() }).catch(() => {}));
      if (response) await response.arrayBuffer().catch(() => {});
      if (response && response.ok) break;
      await sleep(100);
    }
    this.unacknowledgedCount--;
  }

  async #serveRequest(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = '', url: path = '', headers: requestHeaders } = incoming;
    const request = {
      method,
      path,
      headers: requestHeaders,
      body: await text(incoming).catch(() => undefined),
      response,
    };
    if (request.body === undefined) return;
    const { status = 200, headers, body } = await this.handleRequest(request as FakeRequest);
    response.writeHead(status, { ...(body !== undefined && { 'content-type': 'application/json' }), ...headers });
    response.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  }
}
