import { generateKeyPairSync, hash, sign } from 'node:crypto';
import { FakeBridgedPlatform, type WebhookRequest } from './fake-bridged-platform.ts';
import type { BotMessage, Chat, FakeRequest, FakeResponse, UserMessage } from './fake-platform.ts';

const APP_ID = '11111111-2222-3333-4444-555555555555';
const APP_PASSWORD = 'teams-app-password';
const BOT_ACCOUNT = { id: `28:${APP_ID}`, name: 'Example Bot' };
const MAX_ACTIVITY_BYTES = 28_000;
const ACTIVITIES_PATH = /^\/v3\/conversations\/([^/]+)\/activities(?:\/([^/]+))?(\/reactions\/.+)?$/;

const encodeBase64 = (text: string): string => Buffer.from(text).toString('base64url');
const encodeJson = (value: object): string => encodeBase64(JSON.stringify(value));

/** The Bot Framework's connector, with its signing keys and a token endpoint. A group is a group chat. */
export class FakeTeams extends FakeBridgedPlatform {
  readonly channel = 'teams';
  readonly #keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
  readonly #botToken = this.createToken({ aud: 'https://api.botframework.com' });
  readonly #conversationIds = new Map<string, string>();
  readonly #chatIds = new Map<string, string>();

  get config() {
    return { appId: APP_ID, appPassword: APP_PASSWORD, appTenantId: 'tenant', apiUrl: this.url };
  }

  get secrets(): string[] {
    return [this.#botToken, APP_PASSWORD];
  }

  /** The token of a webhook request, with `claims` in place of the valid ones. */
  createToken(claims: object = {}): string {
    const exp = Math.floor(Date.now() / 1000) + 3600;
    const payload = { iss: 'https://api.botframework.com', aud: APP_ID, serviceurl: this.url, exp, ...claims };
    const content = `${encodeJson({ alg: 'RS256', typ: 'JWT', kid: 'key' })}.${encodeJson(payload)}`;
    return `${content}.${sign('sha256', Buffer.from(content), this.#keys.privateKey).toString('base64url')}`;
  }

  createRequest(chat: Chat, { id, from, text, mention, quoted, file, fields }: UserMessage): WebhookRequest {
    const tag = `<at>${BOT_ACCOUNT.name}</at>`;
    if (file) this.files.set(`/v3/attachments/${id}`, file.data);
    const activity = {
      type: 'message',
      id,
      timestamp: new Date().toISOString(),
      channelId: 'msteams',
      serviceUrl: this.url,
      from: { id: from, name: `User ${from}`, aadObjectId: `aad-${from}` },
      recipient: BOT_ACCOUNT,
      conversation: {
        id: this.#conversationIds.get(chat.id),
        conversationType: chat.isGroup ? 'groupChat' : 'personal',
      },
      text: mention ? `${tag} ${text}` : text,
      entities: [
        mention && { type: 'mention', text: tag, mentioned: BOT_ACCOUNT },
        quoted && {
          type: 'quotedReply',
          quotedReply: { messageId: quoted.id, senderId: quoted.from, preview: quoted.text },
        },
      ].filter(Boolean),
      attachments: file && [
        { contentType: file.mediaType, name: file.name, contentUrl: `${this.url}/v3/attachments/${id}` },
      ],
      ...fields,
    };
    const headers = { 'content-type': 'application/json', authorization: `Bearer ${this.createToken()}` };
    return { headers, body: JSON.stringify(activity) };
  }

  editMessage(chat: Chat, message: UserMessage): void {
    this.postMessage(chat, {
      ...message,
      fields: { type: 'messageUpdate', channelData: { eventType: 'editMessage' } },
    });
  }

  pressButton(chat: Chat, message: BotMessage, button: string, from: string): void {
    chat.sendMessage('', { from, fields: { replyToId: message.id, value: JSON.parse(button) } });
  }

  /** The adapter's thread id has more than 256 characters, so steerq's id for the chat is its digest. */
  protected formatChatId(serialNumber: number, isGroup: boolean): string {
    const conversationId = `${isGroup ? '19' : 'a'}:${String(serialNumber).padStart(200, 'X')}`;
    const chatId = `~${hash('sha256', `teams:${encodeBase64(conversationId)}:${encodeBase64(this.url)}`).slice(0, 32)}`;
    this.#conversationIds.set(chatId, conversationId);
    this.#chatIds.set(conversationId, chatId);
    return chatId;
  }

  protected createErrorResponse(status: number, message: string, retryAfter?: number): FakeResponse {
    return { status, headers: retryAfter ? { 'retry-after': String(retryAfter) } : {}, body: { error: { message } } };
  }

  protected handleRequest({ method, path, headers, body }: FakeRequest): FakeResponse | Promise<FakeResponse> {
    if (path === '/v1/.well-known/keys')
      return { body: { keys: [{ ...this.#keys.publicKey.export({ format: 'jwk' }), kid: 'key', use: 'sig' }] } };
    if (path === '/token' && body === APP_PASSWORD) return { body: this.#botToken };
    if (headers.authorization !== `Bearer ${this.#botToken}`)
      return this.reportViolation(`a wrong token: ${path}`, 401);
    if (this.files.has(path)) return this.serveFile(path);
    if (method === 'GET' && path.includes('/members/'))
      return { body: { id: path.split('/').at(-1), name: 'A member' } };

    const [, conversationId = '', activityId, reaction] = ACTIVITIES_PATH.exec(decodeURIComponent(path)) ?? [];
    const chat = this.chats.get(this.#chatIds.get(conversationId) ?? '');
    if (!chat) return this.reportViolation(`an unknown request: ${method} ${path}`, 404);
    if (reaction) {
      chat.reactions[activityId!] = reaction.split('/').at(-1)!;
      return {};
    }
    const request = JSON.parse(body);
    if (request.type === 'typing') {
      chat.typingCount++;
      return { body: {} };
    }
    if (Buffer.byteLength(body) > MAX_ACTIVITY_BYTES) return this.reportViolation('an activity is too large', 413);
    if (body.includes('<at>') || body.includes('"mention"')) return this.reportViolation('a mention');
    const { content: card, contentUrl, name } = request.attachments?.[0] ?? {};
    if (contentUrl && !contentUrl.startsWith('data:image/')) return this.reportViolation('an inline file is no image');
    const fileText = contentUrl && `${name}: ${atob(contentUrl.split(',')[1])}`;
    const text: string = card ? card.body[0].text : (fileText ?? request.text);
    const buttons = card?.actions.map(({ data }) => JSON.stringify(data)) ?? [];
    const editedId = method === 'PUT' ? activityId : undefined;
    return this.writeMessage(chat, { text, buttons, request }, (id) => ({ body: { id } }), editedId);
  }
}
