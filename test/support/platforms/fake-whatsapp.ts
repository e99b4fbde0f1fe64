import { createHmac } from 'node:crypto';
import { FakeBridgedPlatform, type WebhookRequest } from './fake-bridged-platform.ts';
import {
  parseUpload,
  type BotMessage,
  type Chat,
  type FakeRequest,
  type FakeResponse,
  type UserMessage,
} from './fake-platform.ts';

const PHONE_NUMBER_ID = '5550001';
const SECRETS = { accessToken: 'EAAB-access-token', appSecret: 'meta-app-secret', verifyToken: 'meta-verify-token' };
const ERROR_CODES: Record<number, number> = { 401: 190, 403: 10, 429: 130429 };

/** WhatsApp's Cloud API. A chat's user is the second part of its id, so `from` is ignored. */
export class FakeWhatsApp extends FakeBridgedPlatform {
  readonly channel = 'whatsapp';
  readonly #uploads = new Map<string, string>();

  get config() {
    return { ...SECRETS, phoneNumberId: PHONE_NUMBER_ID, apiUrl: this.url };
  }

  get secrets(): string[] {
    return Object.values(SECRETS);
  }

  createRequest(chat: Chat, { id, text, file, fields }: UserMessage): WebhookRequest {
    if (!file) return this.#signMessage(chat, id, { type: 'text', text: { body: text }, ...fields });
    this.files.set(`/media/${id}`, file.data);
    const document = { id, mime_type: file.mediaType, filename: file.name, caption: text };
    return this.#signMessage(chat, id, { type: 'document', document });
  }

  editMessage(): void {
    throw new Error('WhatsApp does not report edits.');
  }

  pressButton(chat: Chat, _message: BotMessage, id: string): void {
    const interactive = { type: 'button_reply', button_reply: { id, title: 'A button' } };
    this.postRequest(this.#signMessage(chat, this.createMessageId(), { type: 'interactive', interactive }));
  }

  protected formatChatId(serialNumber: number): string {
    return `${PHONE_NUMBER_ID}:${15_550_000 + serialNumber}`;
  }

  protected createErrorResponse(status: number, message: string): FakeResponse {
    // Meta reports most errors with 400, and tells them apart by their code.
    return { status: status < 500 ? 400 : status, body: { error: { message, code: ERROR_CODES[status] ?? 100 } } };
  }

  protected handleRequest({ method, path, headers, body }: FakeRequest): FakeResponse | Promise<FakeResponse> {
    if (headers.authorization !== `Bearer ${SECRETS.accessToken}`) return this.reportViolation('a wrong token', 401);
    if (this.files.has(path)) return this.serveFile(path);
    const [, resource = ''] = /^\/v[\d.]+\/(.+)$/.exec(path) ?? [];
    if (method === 'GET' && this.files.has(`/media/${resource}`))
      return { body: { url: `https://lookaside.fbsbx.com/media/${resource}` } };
    if (method === 'POST' && resource === `${PHONE_NUMBER_ID}/media`) {
      const { fields, text } = parseUpload(body);
      if (fields.messaging_product !== 'whatsapp') return this.reportViolation('an upload without messaging_product');
      const id = this.createMessageId();
      this.#uploads.set(id, text);
      return { body: { id } };
    }
    if (method !== 'POST' || resource !== `${PHONE_NUMBER_ID}/messages`)
      return this.reportViolation(`an unknown request: ${method} ${path}`);

    const request = JSON.parse(body);
    if (request.typing_indicator) {
      const chat = this.chats.get(`${PHONE_NUMBER_ID}:${request.message_id.split('.')[1]}`);
      if (!chat) return this.reportViolation('typing on an unknown message');
      chat.typingCount++;
      return { body: { success: true } };
    }
    const chat = this.chats.get(`${PHONE_NUMBER_ID}:${request.to}`);
    if (!chat || request.messaging_product !== 'whatsapp') return this.reportViolation('an unknown recipient');
    const createResponse = (id: string) => ({ body: { messages: [{ id: `wamid.${id}` }] } });
    if (request.reaction) {
      chat.reactions[request.reaction.message_id] = request.reaction.emoji;
      return createResponse('reaction');
    }
    const text: string =
      request.text?.body ?? request.interactive?.body.text ?? this.#uploads.get(request[request.type].id);
    if (!text || text.length > (request.interactive ? 1024 : 4096)) return this.reportViolation('an invalid length');
    const buttons = request.interactive?.action.buttons.map(({ reply }) => reply.id) ?? [];
    return this.writeMessage(chat, { text, buttons, request }, createResponse);
  }

  #signMessage(chat: Chat, id: string, content: object): WebhookRequest {
    const from = chat.id.split(':')[1];
    const value = {
      messaging_product: 'whatsapp',
      metadata: { phone_number_id: PHONE_NUMBER_ID },
      contacts: [{ wa_id: from, profile: { name: 'Ann' } }],
      messages: [{ id: `wamid.${from}.${id}/+=`, from, timestamp: String(Math.floor(Date.now() / 1000)), ...content }],
    };
    const body = JSON.stringify({
      object: 'whatsapp_business_account',
      entry: [{ id: '1', changes: [{ field: 'messages', value }] }],
    });
    const signature = createHmac('sha256', SECRETS.appSecret).update(body).digest('hex');
    return { headers: { 'content-type': 'application/json', 'x-hub-signature-256': `sha256=${signature}` }, body };
  }
}
