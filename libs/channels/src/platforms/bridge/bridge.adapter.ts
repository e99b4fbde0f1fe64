import { Actions, Button as createButton, Card, CardText, Message, ThreadHistoryCache } from 'chat';
import type { Adapter, AdapterPostableMessage, Attachment } from 'chat';
import { waitAtMost } from '#libs/common';
import type { BotConfig } from '#libs/config';
import { authorizeSender } from '#libs/ingestion';
import { DeliveryError } from '../../errors.js';
import { renderMarkup, type MessageFormatter } from '../../text/rich-text.js';
import {
  DOWNLOAD_TIMEOUT_MS,
  REQUEST_TIMEOUT_MS,
  UPLOAD_TIMEOUT_MS,
  type BotUser,
  type Button,
  type ChatAddress,
  type ConnectionContext,
  type OutboundFile,
  type OutboundMessage,
  type Platform,
  type PostedUpdate,
  type RateLimits,
  type Receipt,
  type StoreUpdate,
} from '../platform.js';
import { memoizeAsync, waitUntilClosed } from '../platform.utils.js';
import { UpdateSequencer } from '../update-sequencer.js';
import { translateAdapterError } from './adapter-errors.js';
import { createAdapterLogger, redirectDefaultLogger } from './adapter-logger.js';
import { AdapterState } from './adapter-state.js';
import type { BridgeRepository } from './bridge.repository.js';
import { IdMap } from './id-map.js';
import { getProfile, type PlatformProfile } from './profiles.js';
import { translateEvent, type AdapterEvent } from './translate-event.js';
import { BUTTON_PREFIX, WebhookReceiver } from './webhook-receiver.js';

const REACTIONS = { steered: 'eyes', queued: 'pin' };
const LATEST_MESSAGE_TTL_MS = 86_400_000;

/** Runs any Chat SDK adapter as a platform. The adapter verifies, parses and posts. */
export class BridgeAdapter implements Platform<string> {
  readonly formatter: MessageFormatter<string>;
  readonly rateLimits: RateLimits;
  readonly maxFileBytes?: number;
  readonly acceptsGetRequests = true;
  readonly translateError = translateAdapterError;
  private readonly profile: PlatformProfile;
  private readonly ids: IdMap;
  private readonly state: AdapterState;
  private readonly receiver: WebhookReceiver;
  private readonly sequencer = new UpdateSequencer();

  /** Also initializes the adapter, which every other call needs. */
  readonly getBotUser = memoizeAsync(async (): Promise<BotUser> => {
    await rejectAfterTimeout(this.receiver.initialize());
    return { id: this.adapter.botUserId ?? '', name: this.adapter.userName };
  });

  constructor(
    outlet: string,
    private readonly config: BotConfig,
    private readonly adapter: Adapter,
    repository: BridgeRepository,
  ) {
    const { maxMessageChars, markupRules, typingIntervalMs } = (this.profile = getProfile(adapter.name));
    this.formatter = {
      maxSize: maxMessageChars,
      // Adapters replace `{{emoji:NAME}}`, in code too.
      renderText: (richText) => renderMarkup(richText, markupRules).replace(/\{(?=\{emoji:)/gi, '{\u200b'),
      getSize: (text) => text.length,
    };
    this.rateLimits = { getWriteIntervalMs: () => 1000, writesPerSecond: 30, typingIntervalMs };
    this.maxFileBytes = this.profile.outboundFiles?.maxBytes;
    this.ids = new IdMap(outlet, adapter, repository);
    this.state = new AdapterState(outlet, repository);
    const adapterLogger = createAdapterLogger(outlet);
    redirectDefaultLogger(adapter, adapterLogger);
    this.receiver = new WebhookReceiver(adapter, this.state, adapterLogger);
  }

  async receiveUpdates({ signal }: ConnectionContext): Promise<void> {
    await this.getBotUser();
    await waitUntilClosed(signal);
  }

  readonly handlePostedUpdate = async (posted: PostedUpdate, storeUpdate: StoreUpdate): Promise<Response> => {
    await this.getBotUser();
    let hasAuthorizedEvent: boolean | undefined;
    const handleEvent = async (event: AdapterEvent): Promise<void> => {
      this.state.assertReadsSucceeded();
      const update = translateEvent(event, this.ids.getAddress(event.threadId), this.adapter);
      if (!update) return;
      const isAuthorized = update.type !== 'delete' && authorizeSender(this.config, update) !== undefined;
      hasAuthorizedEvent ||= isAuthorized;
      await this.sequencer.storeInOrder(event.threadId, storeUpdate, async () => {
        if (isAuthorized) await this.saveReferences(event);
        return () => update;
      });
    };
    const response = await this.state.runInTransaction(
      () => this.receiver.receiveRequest(createRequest(posted), handleEvent),
      // A sender outside `allowFrom` leaves nothing in Redis.
      ({ ok }) => ok && hasAuthorizedEvent !== false,
    );
    if (response.status >= 500) throw new DeliveryError(`The adapter responded with HTTP ${response.status}.`);
    return response;
  };

  async downloadFile(reference: string): Promise<Buffer> {
    await this.getBotUser();
    const attachment = this.adapter.rehydrateAttachment!(JSON.parse(reference) as Attachment);
    if (!attachment.fetchData) throw new DeliveryError('The adapter cannot download the file.');
    const data = await rejectAfterTimeout(attachment.fetchData(), DOWNLOAD_TIMEOUT_MS);
    return Buffer.isBuffer(data) ? data : Buffer.from(data);
  }

  sendMessage(address: ChatAddress, { content, buttons, replyTo }: OutboundMessage<string>): Promise<string> {
    return this.postMessage(address, this.createPostable(content, buttons), replyTo);
  }

  async sendFile(address: ChatAddress, { name, mediaType, data, replyTo }: OutboundFile): Promise<void> {
    const { outboundFiles } = this.profile;
    if (!outboundFiles) throw new DeliveryError('This chat does not take files.', { isPermanent: true });
    const { mediaTypes } = outboundFiles;
    if (mediaTypes && !mediaTypes.includes(mediaType))
      throw new DeliveryError(`This chat takes only ${mediaTypes.join(', ')}.`, { isPermanent: true });
    const files = [{ filename: name, mimeType: mediaType, data }];
    await this.postMessage(address, { raw: '', files }, replyTo, UPLOAD_TIMEOUT_MS);
  }

  async editMessage(address: ChatAddress, id: string, content: string): Promise<void> {
    await this.callAdapter(address, (threadId) => this.adapter.editMessage(threadId, id, this.createPostable(content)));
  }

  showTyping(address: ChatAddress): Promise<void> {
    return this.callAdapter(address, (threadId) => this.adapter.startTyping(threadId));
  }

  async hideTyping(address: ChatAddress): Promise<void> {
    if (this.adapter.endTyping) await this.callAdapter(address, (threadId) => this.adapter.endTyping!(threadId));
  }

  async addReaction(address: ChatAddress, id: string, receipt: Receipt): Promise<void> {
    if (receipt === 'started') return;
    await this.callAdapter(address, async (threadId) =>
      this.adapter.addReaction(threadId, await this.ids.resolveMessageId(id), REACTIONS[receipt]),
    );
  }

  private async postMessage(
    address: ChatAddress,
    postable: AdapterPostableMessage,
    replyTo?: string,
    timeoutMs?: number,
  ): Promise<string> {
    const { adapter } = this;
    const postToThread = async (threadId: string) => {
      try {
        if (replyTo && adapter.reply)
          return await adapter.reply(threadId, await this.ids.resolveMessageId(replyTo), postable);
      } catch (error) {
        // The message that it answers may have been deleted.
        if (!(error instanceof DeliveryError ? error : translateAdapterError(error))?.isPermanent) throw error;
      }
      return adapter.postMessage(threadId, postable);
    };
    return (await this.callAdapter(address, postToThread, timeoutMs)).id;
  }

  private createPostable(text: string, buttons?: Button[]): AdapterPostableMessage {
    const { maxCardChars, postsRawText } = this.profile;
    if (!buttons || text.length > maxCardChars) return postsRawText ? { raw: text } : { markdown: text };
    const actions = buttons.map(({ label, command }) =>
      createButton({ id: BUTTON_PREFIX + label, label, value: command }),
    );
    return { card: Card({ children: [CardText(text), Actions(actions)] }) };
  }

  private async callAdapter<Result>(
    address: ChatAddress,
    call: (threadId: string) => Promise<Result>,
    timeoutMs?: number,
  ): Promise<Result> {
    await this.getBotUser();
    return rejectAfterTimeout(call(await this.ids.resolveThreadId(address)), timeoutMs);
  }

  /** Saves what another replica needs to answer the event. */
  private async saveReferences(event: AdapterEvent): Promise<void> {
    await this.ids.saveIds(event.threadId, event.id);
    if (event.type !== 'message' || !this.adapter.persistThreadHistory) return;
    // WhatsApp shows typing on the latest message in this history. It has no content, which erasure would miss.
    const { id, threadId, metadata, author } = event.message;
    const reference = new Message({
      id,
      threadId,
      metadata,
      author: { userId: '', userName: '', fullName: '', isBot: author.isBot, isMe: false },
      text: '',
      formatted: { type: 'root', children: [] },
      attachments: [],
      raw: null,
    });
    await new ThreadHistoryCache(this.state, { maxMessages: 1, ttlMs: LATEST_MESSAGE_TTL_MS }).append(
      threadId,
      reference,
    );
  }
}

function createRequest({ method, url, headers, body }: PostedUpdate): Request {
  const headerEntries = Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value): [string, string] => [name, value]),
  );
  return new Request(url, { method, headers: headerEntries, body: method === 'GET' ? null : new Uint8Array(body) });
}

/** Adapters take no signal, and some have no timeout. */
async function rejectAfterTimeout<Result>(promise: Promise<Result>, timeoutMs = REQUEST_TIMEOUT_MS): Promise<Result> {
  const isFulfilled = await waitAtMost(
    timeoutMs,
    promise.then(() => true),
  );
  if (!isFulfilled) throw new DeliveryError(`The adapter did not respond in ${timeoutMs} ms.`);
  return promise;
}
