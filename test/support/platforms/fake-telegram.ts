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

const TOKEN = '9000:example-telegram-token';
export const TELEGRAM_SECRET = 'example-telegram-webhook-secret';
const WEBHOOK_CONFLICT =
  "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first";

interface Params {
  chat_id: string;
  message_id: number;
  message_thread_id?: number;
  text: string;
  entities?: { type: string; offset: number; length: number; url?: string }[];
  reply_markup?: { inline_keyboard: { callback_data: string }[][] };
  reaction: { emoji: string }[];
  offset?: number;
  file_id: string;
  url: string;
  secret_token: string;
}

const createOkResponse = (result: unknown = true): FakeResponse => ({ body: { ok: true, result } });
const createUser = (id: string) => ({
  id: Number(id),
  is_bot: id === BOT.id || id === OTHER_BOT,
  first_name: `User ${id}`,
});

export class FakeTelegram extends FakePlatform {
  readonly channel = 'telegram';
  readonly #usesWebhook: boolean;
  #updates: { update_id: number }[] = [];
  #webhook?: { path: string; secret: string };
  readonly #supergroupIds = new Map<string, number>();
  #pendingPost = Promise.resolve();
  #resolvePoll?: (answer?: FakeResponse) => void;

  constructor({ account, webhook = false }: { account?: string; webhook?: boolean } = {}) {
    super(account);
    this.#usesWebhook = webhook;
  }

  get config() {
    // Only the path is used: `getTargetUrl` acts as the load balancer.
    const webhook = { url: `https://steerq.invalid/channels/${this.name.replace('.', '/')}`, secret: TELEGRAM_SECRET };
    return { account: this.account, token: TOKEN, apiRoot: this.url, webhook: this.#usesWebhook ? webhook : undefined };
  }

  get secrets() {
    return [TOKEN, TELEGRAM_SECRET];
  }

  get isConnected(): boolean {
    return Boolean(this.#webhook ?? this.#resolvePoll);
  }

  postMessage(chat: Chat, message: UserMessage): void {
    this.pushUpdate({ message: this.#createMessage(chat, message) });
  }

  editMessage(chat: Chat, message: UserMessage): void {
    this.pushUpdate({ edited_message: this.#createMessage(chat, message) });
  }

  pressButton(chat: Chat, { id, thread }: BotMessage, data: string, from: string): void {
    const message = this.#createMessage(chat, { id, thread, from: BOT.id, text: '' });
    this.pushUpdate({ callback_query: { id: String(this.getNextId()), from: createUser(from), message, data } });
  }

  /** From now on, a call for `group` fails with the id of `supergroup`. */
  migrateChat(group: Chat, supergroup: Chat, { announces = true } = {}): void {
    this.#supergroupIds.set(group.id, Number(supergroup.id));
    if (!announces) return;
    const groupFields = { text: undefined, chat: { id: Number(group.id), type: 'group' } };
    group.sendMessage('', { fields: { ...groupFields, migrate_to_chat_id: Number(supergroup.id) } });
    supergroup.sendMessage('', { fields: { text: undefined, migrate_from_chat_id: Number(group.id) } });
  }

  pushUpdate(fields: object): void {
    const update = { update_id: this.getNextId(), ...fields };
    if (this.#webhook) {
      const { path, secret } = this.#webhook;
      const headers = { 'content-type': 'application/json', 'x-telegram-bot-api-secret-token': secret };
      const postUpdate = () => this.postUntilAcknowledged(path, () => ({ headers, body: JSON.stringify(update) }));
      this.#pendingPost = this.#pendingPost.then(postUpdate);
    } else {
      this.unacknowledgedCount = this.#updates.push(update);
      this.#resolvePoll?.();
    }
  }

  protected formatChatId(serialNumber: number, isGroup: boolean): string {
    return isGroup ? `-100${serialNumber}` : `50${serialNumber}`;
  }

  protected getWriteIntervalMs({ isGroup }: Chat): number {
    return isGroup ? 3000 : 1000;
  }

  protected createErrorResponse(status: number, description: string, retryAfter?: number): FakeResponse {
    return { status, body: { ok: false, error_code: status, description, parameters: { retry_after: retryAfter } } };
  }

  protected handleRequest(request: FakeRequest): FakeResponse | Promise<FakeResponse> {
    const [, isFile, token, method = ''] = /^(\/file)?\/bot([^/]+)\/(.*)/.exec(request.path) ?? [];
    if (token !== TOKEN) return this.createErrorResponse(401, 'Unauthorized');
    if (isFile) return this.serveFile(method);

    const upload = method === 'sendDocument' ? parseUpload(request.body) : undefined;
    const params = (upload ? { ...upload.fields, text: upload.text } : JSON.parse(request.body)) as Params;
    const chat = this.chats.get(String(params.chat_id))!;
    if ('chat_id' in params && !chat) return this.createErrorResponse(400, 'Bad Request: chat not found');
    const migrate_to_chat_id = this.#supergroupIds.get(chat?.id);
    if (migrate_to_chat_id) {
      const description = 'Bad Request: group chat was upgraded to a supergroup chat';
      return { status: 400, body: { ok: false, error_code: 400, description, parameters: { migrate_to_chat_id } } };
    }
    switch (method) {
      case 'getMe':
        return createOkResponse({ ...createUser(BOT.id), username: BOT.name });
      case 'setWebhook':
        this.#webhook = { path: new URL(params.url).pathname, secret: params.secret_token };
        return createOkResponse();
      case 'deleteWebhook':
        this.#webhook = undefined;
        return createOkResponse();
      case 'getUpdates':
        return this.#handlePoll(params, request);
      case 'getFile':
        return createOkResponse({ file_path: params.file_id });
      case 'sendDocument':
      case 'sendMessage':
        return this.#handleWrite(chat, params);
      case 'editMessageText':
        return this.#handleWrite(chat, params, String(params.message_id));
      case 'sendChatAction':
        chat.typingCount++;
        return createOkResponse();
      case 'setMessageReaction':
        chat.reactions[params.message_id] = params.reaction[0]!.emoji;
        return createOkResponse();
      case 'answerCallbackQuery':
        return createOkResponse();
      default:
        return this.reportViolation(`no method ${method}`, 404);
    }
  }

  async #handlePoll({ offset = 0 }: Params, { response }: FakeRequest): Promise<FakeResponse> {
    if (this.#webhook) return this.createErrorResponse(409, WEBHOOK_CONFLICT);
    this.#resolvePoll?.(this.reportViolation('two concurrent pollers', 409));
    this.#updates = this.#updates.filter(({ update_id }) => update_id >= offset);
    this.unacknowledgedCount = this.#updates.length;
    if (this.#updates.length > 0) return createOkResponse(this.#updates.slice(0, 100));

    const errorResponse = await new Promise<FakeResponse | undefined>((resolve) => {
      const resolvePoll = (errorResponse?: FakeResponse) => {
        if (this.#resolvePoll === resolvePoll) this.#resolvePoll = undefined;
        resolve(errorResponse);
      };
      this.#resolvePoll = resolvePoll;
      response.on('close', () => resolvePoll());
    });
    return errorResponse ?? createOkResponse(this.#updates.slice(0, 100));
  }

  #handleWrite(chat: Chat, params: Params, editedId?: string): FakeResponse | Promise<FakeResponse> {
    const { text, entities = [], message_thread_id: thread, reply_markup: keyboard } = params;
    const isInCode = (index: number) =>
      entities.some(({ type, offset, length }) => /pre|code/.test(type) && offset <= index && index < offset + length);
    if (text.trim() === '' || text.length > 4096 || !text.isWellFormed()) return this.reportViolation('bad text');
    if (entities.some(({ offset, length }) => length < 1 || offset + length > text.length))
      return this.reportViolation('bad entity');
    if (entities.some(({ url }) => url?.startsWith('tg:'))) return this.reportViolation('a link mentions a user');
    if ([...text.matchAll(/\B@\w/g)].some(({ index }) => !isInCode(index)))
      return this.reportViolation('the text has a mention outside code');
    if (entities.some(({ url }) => url?.includes('//localhost')))
      return this.createErrorResponse(400, 'Bad Request: Wrong HTTP URL');

    const buttons = keyboard?.inline_keyboard.flat().map((key) => key.callback_data) ?? [];
    const fields = { text, thread: thread?.toString(), buttons, request: { ...params } };
    return this.writeMessage(chat, fields, (id) => createOkResponse({ message_id: Number(id) }), editedId);
  }

  #createMessage(chat: Chat, { id, from, text, mention, reply, thread, file, album, quoted, fields }: UserMessage) {
    const fullText = mention ? `@${BOT.name} ${text}` : text;
    if (file) this.files.set(`file${id}`, file.data);
    const fileFields = file && { file_id: `file${id}`, file_size: file.size ?? file.data.length };
    const kind = { 'image/jpeg': 'photo', 'audio/ogg': 'voice' }[file?.mediaType ?? ''] ?? 'document';
    const media =
      kind === 'photo'
        ? [{ file_id: 'thumbnail' }, fileFields]
        : { ...fileFields, file_name: file?.name, mime_type: file?.mediaType };
    return {
      message_id: Number(id),
      date: Math.floor(Date.now() / 1000),
      from: createUser(from),
      chat: { id: Number(chat.id), type: chat.isGroup ? 'supergroup' : 'private' },
      ...(file ? { [kind]: media, caption: fullText || undefined, media_group_id: album } : { text: fullText }),
      ...(thread && { is_topic_message: true, message_thread_id: Number(thread) }),
      ...(reply && { reply_to_message: { message_id: 1, from: createUser(BOT.id), text: 'An answer' } }),
      ...(quoted && { reply_to_message: this.#createMessage(chat, quoted) }),
      ...fields,
    };
  }
}
