import { WebSocketServer, type WebSocket } from 'ws';
import {
  BOT,
  FakePlatform,
  OTHER_BOT,
  parseUpload,
  type BotMessage,
  type Chat,
  type FakeRequest,
  type FakeResponse,
  type UserMessage,
} from './fake-platform.ts';

const VOICE_MESSAGE_FLAG = 1 << 13;
const TOKEN = 'example.discord.token';
const MESSAGE_CONTENT = 1 << 15;
const RATE_LIMIT = { limit: 5, windowMs: 5000 };
const OP = { dispatch: 0, heartbeat: 1, identify: 2, resume: 6, invalidSession: 9, hello: 10, heartbeatAck: 11 };

export const [BOT_ROLE, OTHER_BOT_ROLE] = ['600', '601'];
const ROLES = [
  { id: OTHER_BOT_ROLE, managed: true, tags: { bot_id: OTHER_BOT } },
  { id: BOT_ROLE, managed: true, tags: { bot_id: BOT.id } },
];

interface Params {
  content: string;
  /** `content` stands for the file. */
  isUpload?: boolean;
  nonce?: string;
  enforce_nonce?: boolean;
  allowed_mentions?: { parse?: string[] };
  components?: { components: { custom_id: string }[] }[];
}

interface Frame {
  op: number;
  d: { token: string; intents: number; session_id: string; seq: number };
}

const createUser = (id: string) => ({
  id,
  username: `user${id}`,
  global_name: `User ${id}`,
  bot: id === BOT.id || id === OTHER_BOT,
});

function parseParams(body: string): Params {
  if (!body.startsWith('--')) return JSON.parse(body) as Params;
  const { fields, text } = parseUpload(body);
  return { ...(JSON.parse(fields.payload_json!) as Params), content: text, isUpload: true };
}

export class FakeDiscord extends FakePlatform {
  readonly channel = 'discord';
  /** How often a bot has started a session rather than resumed one. */
  loginCount = 0;
  readonly #gateway = new WebSocketServer({ server: this.server });
  /** An event that is dispatched without a session is lost. */
  #session?: { id: string; dispatched: string[]; socket?: WebSocket };
  readonly #nonces = new Map<string, BotMessage>();
  readonly #buckets = new Map<string, { requestCount: number; resetsAt: number }>();

  constructor({ account }: { account?: string } = {}) {
    super(account);
    this.#gateway.on('connection', (socket) => {
      socket.on('error', () => {});
      socket.on('message', (data: Buffer) => this.#handleFrame(socket, JSON.parse(data.toString()) as Frame));
      socket.on('close', (code) => {
        if (this.#session?.socket !== socket) return;
        this.#session = code === 1000 || code === 1001 ? undefined : { ...this.#session, socket: undefined };
      });
      socket.send(JSON.stringify({ op: OP.hello, d: { heartbeat_interval: 41_250 } }));
    });
  }

  get config() {
    return { account: this.account, token: TOKEN, apiRoot: `${this.url}/api` };
  }

  get secrets() {
    return [TOKEN];
  }

  get isConnected(): boolean {
    return this.#session?.socket !== undefined;
  }

  dropSockets(): void {
    for (const socket of this.#gateway.clients) socket.terminate();
  }

  override async stop(): Promise<void> {
    this.dropSockets();
    await super.stop();
  }

  /** Above `Number.MAX_SAFE_INTEGER`. */
  override createMessageId(): string {
    return String(1_200_000_000_000_000_000n + BigInt(this.getNextId()));
  }

  postMessage(chat: Chat, message: UserMessage): void {
    this.#dispatchEvent('MESSAGE_CREATE', this.#createMessage(chat, message));
  }

  editMessage(chat: Chat, message: UserMessage): void {
    this.#dispatchEvent('MESSAGE_UPDATE', {
      ...this.#createMessage(chat, message),
      edited_timestamp: new Date().toISOString(),
    });
  }

  deleteMessage(chat: Chat, { id }: UserMessage): void {
    this.#dispatchEvent('MESSAGE_DELETE', { id, channel_id: chat.id });
  }

  pressButton(chat: Chat, _: BotMessage, custom_id: string, from: string): void {
    const actor = chat.isGroup ? { member: { user: createUser(from) } } : { user: createUser(from) };
    const ids = { id: this.createMessageId(), token: 'press', channel: { id: chat.id } };
    this.#dispatchEvent('INTERACTION_CREATE', { type: 3, ...ids, ...actor, data: { custom_id } });
  }

  protected formatChatId(): string {
    return this.createMessageId();
  }

  protected getWriteIntervalMs(): number {
    return 0;
  }

  protected createErrorResponse(status: number, message: string, retryAfter?: number): FakeResponse {
    const headers = retryAfter ? { 'retry-after': String(retryAfter) } : undefined;
    return { status, headers, body: { code: 0, message, retry_after: retryAfter } };
  }

  protected handleRequest({ method, path, headers, body }: FakeRequest): FakeResponse | Promise<FakeResponse> {
    if (this.files.has(path))
      return headers.authorization ? this.reportViolation('the token was sent to the CDN') : this.serveFile(path);
    if (path.startsWith('/api/v10/interactions/')) return { status: 204 };
    if (headers.authorization !== `Bot ${TOKEN}`) return this.createErrorResponse(401, '401: Unauthorized');

    const [resource, chatId, ...rest] = path.replace('/api/v10/', '').split('/').map(decodeURIComponent);
    if (resource === 'users') return { body: { id: BOT.id, username: BOT.name } };
    if (resource === 'guilds') return { body: ROLES };
    if (resource === 'gateway') {
      const session_start_limit = { total: 1000, remaining: 1000, reset_after: 1000, max_concurrency: 1 };
      return { body: { url: this.url.replace('http', 'ws'), shards: 1, session_start_limit } };
    }
    const chat = this.chats.get(chatId!);
    if (!chat) return this.createErrorResponse(404, 'Unknown Channel');
    const [action, messageId, , emoji] = rest;
    if (action === 'typing') chat.typingCount++;
    else if (emoji) chat.reactions[messageId!] = emoji;
    else
      return this.#applyRateLimit(`${method} ${chatId}`, () => this.#handleWrite(chat, parseParams(body), messageId));
    return { status: 204 };
  }

  async #applyRateLimit(
    route: string,
    createResponse: () => FakeResponse | Promise<FakeResponse>,
  ): Promise<FakeResponse> {
    const now = Date.now();
    let bucket = this.#buckets.get(route);
    if (!bucket || bucket.resetsAt <= now)
      this.#buckets.set(route, (bucket = { requestCount: 0, resetsAt: now + RATE_LIMIT.windowMs }));
    const resetAfter = (bucket.resetsAt - now) / 1000;
    const response =
      ++bucket.requestCount > RATE_LIMIT.limit
        ? this.reportViolation(`${route} exceeded its rate limit`, 429, resetAfter)
        : await createResponse();
    const rateLimitHeaders = {
      'x-ratelimit-limit': String(RATE_LIMIT.limit),
      'x-ratelimit-remaining': String(Math.max(0, RATE_LIMIT.limit - bucket.requestCount)),
      'x-ratelimit-reset-after': String(resetAfter),
    };
    return { ...response, headers: { ...rateLimitHeaders, ...response.headers } };
  }

  #handleWrite(chat: Chat, params: Params, editedId?: string): FakeResponse | Promise<FakeResponse> {
    const { content: text, nonce = '', enforce_nonce, allowed_mentions, components = [] } = params;
    const isTooLong = text.length > 2000 && !params.isUpload;
    if (text.trim() === '' || isTooLong || nonce.length > 25) return this.reportViolation('Invalid Form Body');
    if (allowed_mentions?.parse?.length !== 0) return this.reportViolation('allowed_mentions permits a ping');
    const existingMessage = enforce_nonce && this.#nonces.get(nonce);
    if (existingMessage) return { body: { id: existingMessage.id } };

    const buttons = components.flatMap((row) => row.components.map((button) => button.custom_id));
    const previousCount = chat.messages.length;
    const response = this.writeMessage(
      chat,
      { text, buttons, request: { ...params } },
      (id) => ({ body: { id } }),
      editedId,
    );
    const created = chat.messages[previousCount];
    if (created) {
      this.#nonces.set(nonce, created);
      this.postMessage(chat, { id: created.id, from: BOT.id, text });
    }
    return response;
  }

  #handleFrame(socket: WebSocket, { op, d }: Frame): void {
    if (op === OP.heartbeat) return socket.send(JSON.stringify({ op: OP.heartbeatAck }));
    if (d.token !== TOKEN) return socket.close(4004);
    if (this.isConnected) this.reportViolation('two concurrent sockets');
    if (op === OP.identify) {
      if (!(d.intents & MESSAGE_CONTENT)) this.reportViolation('no intent for message content');
      this.#session = { id: `login${++this.loginCount}`, dispatched: [], socket };
      return this.#dispatchEvent('READY', {
        session_id: this.#session.id,
        resume_gateway_url: this.url.replace('http', 'ws'),
      });
    }
    if (d.session_id !== this.#session?.id) return socket.send(JSON.stringify({ op: OP.invalidSession, d: false }));
    this.#session.socket = socket;
    for (const frame of this.#session.dispatched.slice(d.seq)) socket.send(frame);
    this.#dispatchEvent('RESUMED', {});
  }

  #dispatchEvent(t: string, d: object): void {
    if (!this.#session) return;
    const { dispatched, socket } = this.#session;
    dispatched.push(JSON.stringify({ op: OP.dispatch, s: dispatched.length + 1, t, d }));
    socket?.send(dispatched.at(-1)!);
  }

  #createMessage(chat: Chat, { id, from, text, mention, reply, file, quoted, fields }: UserMessage) {
    if (file) this.files.set(`/attachments/${id}`, file.data);
    const url = file?.url ?? `${this.url}/attachments/${id}`;
    return {
      id,
      type: reply ? 19 : 0,
      channel_id: chat.id,
      guild_id: chat.isGroup ? '1' : undefined,
      author: createUser(from),
      content: mention ? `<@${BOT.id}> ${text}` : text,
      timestamp: new Date().toISOString(),
      mention_roles: [],
      mentions: mention ? [createUser(BOT.id)] : [],
      referenced_message: reply ? { id: '1', author: createUser(BOT.id), content: 'An answer' } : undefined,
      flags: file?.isVoice ? VOICE_MESSAGE_FLAG : 0,
      attachments: file
        ? [{ filename: file.name, content_type: file.mediaType, size: file.size ?? file.data.length, url }]
        : [],
      ...(quoted && { type: 19, referenced_message: this.#createMessage(chat, quoted) }),
      ...fields,
    };
  }
}
