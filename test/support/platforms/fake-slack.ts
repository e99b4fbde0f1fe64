import { createHmac } from 'node:crypto';
import { WebSocketServer } from 'ws';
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

const [BOT_TOKEN, APP_TOKEN, SIGNING_SECRET] = ['xoxb-example', 'xapp-example', 'example-signing-secret'];

const createOkResponse = (fields?: object): FakeResponse => ({ body: { ok: true, ...fields } });
const escapeText = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export function createSlackHeaders(body: string, signedAt = Date.now()): Record<string, string> {
  const timestamp = String(Math.floor(signedAt / 1000));
  const digest = createHmac('sha256', SIGNING_SECRET).update(`v0:${timestamp}:${body}`).digest('hex');
  const type = body.startsWith('payload=') ? 'application/x-www-form-urlencoded' : 'application/json';
  return { 'content-type': type, 'x-slack-request-timestamp': timestamp, 'x-slack-signature': `v0=${digest}` };
}

export class FakeSlack extends FakePlatform {
  readonly channel = 'slack';
  /** Each status call that succeeded, as `METHOD CHANNEL STATUS`. */
  readonly statusCalls: string[] = [];
  /** Whether the app is declared as an agent in its settings. */
  isAgent = false;
  readonly #fileInfos = new Map<string, object>();
  readonly #uploads = new Map<string, { name: string; content?: string }>();
  readonly #usesSocket: boolean;
  readonly #sockets = new WebSocketServer({ server: this.server });
  readonly #envelopes = new Map<string, string>();
  readonly #pendingPosts = new Map<Chat, Promise<void>>();

  constructor({ account, socket = false }: { account?: string; socket?: boolean } = {}) {
    super(account);
    this.#usesSocket = socket;
    this.#sockets.on('connection', (client) => {
      client.on('error', () => {});
      client.on('message', (data: Buffer) => {
        this.#envelopes.delete((JSON.parse(data.toString()) as { envelope_id: string }).envelope_id);
        this.unacknowledgedCount = this.#envelopes.size;
      });
      for (const frame of ['{"type":"hello"}', ...this.#envelopes.values()]) client.send(frame);
    });
  }

  get config() {
    const inbound = this.#usesSocket ? { appToken: APP_TOKEN } : { signingSecret: SIGNING_SECRET };
    return { account: this.account, botToken: BOT_TOKEN, apiRoot: `${this.url}/api`, ...inbound };
  }

  get secrets() {
    return [BOT_TOKEN, APP_TOKEN, SIGNING_SECRET];
  }

  get isConnected(): boolean {
    return !this.#usesSocket || this.#sockets.clients.size > 0;
  }

  /** As Slack does every few hours. */
  dropSockets(): void {
    for (const client of this.#sockets.clients) client.send('{"type":"disconnect","reason":"refresh_requested"}');
  }

  override async stop(): Promise<void> {
    for (const client of this.#sockets.clients) client.terminate();
    await super.stop();
  }

  override createMessageId(): string {
    return `1712.${String(this.getNextId()).padStart(4, '0')}00`;
  }

  postMessage(chat: Chat, message: UserMessage): void {
    const fields = this.#createMessage(message);
    this.#sendEvent(chat, { type: 'message', subtype: message.file && 'file_share', ...fields });
    if (message.mention) this.#sendEvent(chat, { type: 'app_mention', ...fields });
  }

  postEvent(chat: Chat, event: object): void {
    this.#sendEvent(chat, event);
  }

  /** Returns the text file as `files.info` describes it. */
  shareFile(chat: Chat, text: string) {
    const id = `F${this.getNextId()}`;
    const shares = { public: { [chat.id]: [{ ts: this.createMessageId() }] } };
    const file = { id, name: 'stock.txt', mimetype: 'text/plain', url_private: `${this.url}/files/${id}`, shares };
    this.files.set(`/files/${id}`, Buffer.from(text));
    this.#fileInfos.set(id, file);
    return file;
  }

  editMessage(chat: Chat, message: UserMessage): void {
    const previous_message = this.#createMessage({ ...message, text: 'previous text' });
    this.#sendEvent(chat, {
      type: 'message',
      subtype: 'message_changed',
      message: this.#createMessage(message),
      previous_message,
    });
  }

  deleteMessage(chat: Chat, message: UserMessage): void {
    this.#sendEvent(chat, {
      type: 'message',
      subtype: 'message_deleted',
      previous_message: this.#createMessage(message),
    });
  }

  pressButton(chat: Chat, { id, thread, request }: BotMessage, value: string, from: string): void {
    const blocks = JSON.parse(request.blocks as string) as { elements?: { value: string }[] }[];
    const button = blocks.flatMap(({ elements = [] }) => elements).find((element) => element.value === value);
    this.#sendPayload(chat, 'interactive', {
      type: 'block_actions',
      user: { id: from },
      channel: { id: chat.id },
      message: { ts: id, thread_ts: thread },
      actions: [{ ...button, action_ts: this.createMessageId() }],
    });
  }

  protected formatChatId(serialNumber: number, isGroup: boolean): string {
    return `${isGroup ? 'C' : 'D'}0${serialNumber}`;
  }

  protected getWriteIntervalMs(): number {
    return 1000;
  }

  protected createErrorResponse(status: number, error: string, retryAfter?: number): FakeResponse {
    const headers = retryAfter ? { 'retry-after': String(retryAfter) } : undefined;
    return { status: status === 429 || status >= 500 ? status : 200, headers, body: { ok: false, error } };
  }

  protected handleRequest({ path, headers, body }: FakeRequest): FakeResponse | Promise<FakeResponse> {
    if (path.startsWith('/upload/')) {
      this.#uploads.get(path.slice('/upload/'.length))!.content = parseUpload(body).content;
      return {};
    }
    const method = path.replace('/api/', '');
    const token = method === 'apps.connections.open' ? APP_TOKEN : BOT_TOKEN;
    if (headers.authorization !== `Bearer ${token}`) return this.reportViolation('invalid_auth');
    if (this.files.has(path)) return this.serveFile(path);

    const params = Object.fromEntries(new URLSearchParams(body));
    const chat = this.chats.get(params.channel ?? params.channel_id!)!;
    switch (method) {
      case 'auth.test':
        return createOkResponse({ user_id: BOT.id, user: BOT.name });
      case 'apps.connections.open':
        return createOkResponse({ url: this.url.replace('http', 'ws') });
      case 'users.info':
        return createOkResponse({ user: { profile: { display_name: '', real_name: `User ${params.user}` } } });
      case 'chat.postMessage':
      case 'chat.update':
        return chat ? this.#handleWrite(chat, params) : this.createErrorResponse(404, 'channel_not_found');
      case 'files.getUploadURLExternal': {
        const file_id = `F${this.getNextId()}`;
        this.#uploads.set(file_id, { name: params.filename! });
        return createOkResponse({ file_id, upload_url: `${this.url}/upload/${file_id}` });
      }
      case 'files.completeUploadExternal': {
        const { name, content } = this.#uploads.get((JSON.parse(params.files!) as { id: string }[])[0]!.id)!;
        if (content === undefined) return this.reportViolation('file_not_found');
        const fields = { text: `${name}: ${content}`, thread: params.thread_ts, buttons: [], request: params };
        return this.writeMessage(chat, fields, () => createOkResponse({ files: [] }));
      }
      case 'files.info': {
        const file = this.#fileInfos.get(params.file!);
        return file ? createOkResponse({ file }) : this.createErrorResponse(404, 'file_not_found');
      }
      case 'agents.sessions.setStatus':
      case 'assistant.threads.setStatus':
        if (method.startsWith('agents') && !this.isAgent) return this.createErrorResponse(403, 'not_authorized');
        if (params.status && params.status !== 'active') chat.typingCount++;
        this.statusCalls.push(`${method} ${chat.id} ${params.status}`);
        return createOkResponse();
      case 'reactions.add':
        if (chat.reactions[params.timestamp!]) return this.reportViolation('already_reacted');
        chat.reactions[params.timestamp!] = params.name!;
        return createOkResponse();
      default:
        return this.reportViolation(`unknown_method ${method}`);
    }
  }

  #handleWrite(chat: Chat, params: Record<string, string>): FakeResponse | Promise<FakeResponse> {
    const { text = '', thread_ts: thread, blocks = '', ts: editedId } = params;
    if (text.trim() === '' || text.length > 4000) return this.reportViolation('msg_too_long or no_text');
    if (editedId && Buffer.byteLength(text) > 4000) return this.reportViolation('msg_too_long');
    if (/<[!@]/.test(text + blocks) || params.link_names !== 'false' || params.parse !== 'none')
      return this.reportViolation('the text permits a ping');

    const buttons = [...blocks.matchAll(/"value":"(.*?)"/g)].map((match) => match[1]!);
    const createResponse = (ts: string) => {
      if (!editedId)
        this.#sendEvent(chat, { type: 'message', ts, thread_ts: thread, text, user: BOT.id, bot_id: 'B1' });
      return createOkResponse({ ts });
    };
    return this.writeMessage(chat, { text, thread, buttons, request: params }, createResponse, editedId);
  }

  #createMessage({ id, from, text, mention, reply, thread, file, fields }: UserMessage) {
    if (file) this.files.set(`/files/${id}`, file.data);
    const url_private = file?.url ?? `${this.url}/files/${id}`;
    return {
      ts: id,
      user: from,
      bot_id: from === OTHER_BOT ? 'B2' : undefined,
      text: (mention ? `<@${BOT.id}> ` : '') + escapeText(text),
      thread_ts: thread,
      parent_user_id: reply ? BOT.id : undefined,
      files: file && [
        {
          name: file.name,
          mimetype: file.mediaType,
          size: file.size ?? file.data.length,
          url_private,
          subtype: file.isVoice ? 'slack_audio' : undefined,
        },
      ],
      ...fields,
    };
  }

  #sendEvent(chat: Chat, event: object): void {
    this.#sendPayload(chat, 'events_api', { type: 'event_callback', event: { channel: chat.id, ...event } });
  }

  #sendPayload(chat: Chat, type: string, payload: object): void {
    if (this.#usesSocket) {
      const id = String(this.getNextId());
      const frame = JSON.stringify({ envelope_id: id, type, payload });
      this.unacknowledgedCount = this.#envelopes.set(id, frame).size;
      return [...this.#sockets.clients].at(-1)?.send(frame);
    }
    const json = JSON.stringify(payload);
    const body = type === 'interactive' ? new URLSearchParams({ payload: json }).toString() : json;
    const path = `/channels/${this.name.replace('.', '/')}`;
    const postPayload = () => this.postUntilAcknowledged(path, () => ({ headers: createSlackHeaders(body), body }));
    this.#pendingPosts.set(chat, this.#pendingPosts.get(chat)?.then(postPayload) ?? postPayload());
  }
}
