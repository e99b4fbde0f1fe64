import { LogLevel, WebAPIHTTPError, WebAPIPlatformError, WebAPIRateLimitedError, WebClient } from '@slack/web-api';
import type { KnownBlock, Logger, WebClientOptions } from '@slack/web-api';
import { LRUCache } from 'lru-cache';
import { fetchWithProxy, findProxyError, getProxyDispatcher } from '#libs/common';
import type { SlackConfig } from '#libs/config';
import { DeliveryError } from '../../errors.js';
import {
  REQUEST_TIMEOUT_MS,
  UPLOAD_TIMEOUT_MS,
  type Button,
  type ChatAddress,
  type ConnectionContext,
  type FileLocation,
  type OutboundFile,
  type OutboundMessage,
  type Platform,
  type RateLimits,
  type Receipt,
  type StoreUpdate,
} from '../platform.js';
import { memoizeAsync, validateFileUrl, waitUntilClosed } from '../platform.utils.js';
import { createStatusError } from '../request-errors.js';
import { UpdateSequencer } from '../update-sequencer.js';
import { completeFiles } from './complete-files.js';
import { BUTTON_PREFIX, translateUpdate, type SlackPayload } from './events.js';
import { formatter } from './formatter.js';
import type { SlackFile } from './message-content.js';
import { MAX_FILE_BYTES, sendFile } from './send-file.js';
import { parseSignedPayload } from './signature.js';

const FILE_ORIGINS = ['https://files.slack.com'];
const NAME_CACHE_OPTIONS = { max: 10_000, ttl: 3_600_000 };
/** An event must be acknowledged within three seconds, which includes looking up its sender and files. */
const LOOKUP_TIMEOUT_MS = 1000;
const REACTIONS = { started: 'thought_balloon', steered: 'eyes', queued: 'hourglass_flowing_sand' };
const TRANSIENT_ERROR_PATTERN =
  /^(ratelimited|rate_limited|internal_error|fatal_error|service_unavailable|request_timeout)$/;
/** The equivalents of a 401. They are retried, so that replies are delivered once the token is replaced. */
const TOKEN_ERROR_PATTERN = /^(invalid_auth|token_expired|token_revoked|account_inactive)$/;
/** Slack must neither detect mentions in the text nor fetch its links. */
const NO_PARSING = { parse: 'none', link_names: false } as const;
const NO_UNFURL = { unfurl_links: false, unfurl_media: false };

const doNothing = (): void => {};
/** The SDK's own log would quote messages. */
const SILENT_LOGGER: Logger = {
  debug: doNothing,
  info: doNothing,
  warn: doNothing,
  error: doNothing,
  setLevel: doNothing,
  setName: doNothing,
  getLevel: () => LogLevel.ERROR,
};

export class SlackAdapter implements Platform<string> {
  readonly formatter = formatter;
  readonly maxFileBytes = MAX_FILE_BYTES;
  /** A workspace allows about 50 edits a minute, and each final reply needs one. */
  readonly rateLimits: RateLimits = { getWriteIntervalMs: () => 1000, previewsPerMinute: 30, typingIntervalMs: 20_000 };
  readonly handlePostedUpdate: Platform['handlePostedUpdate'];
  private readonly clientOptions: WebClientOptions;
  private readonly api: WebClient;
  private readonly lookupApi: WebClient;
  private readonly senderNames = new LRUCache<string, { name?: string }>(NAME_CACHE_OPTIONS);
  private readonly sequencer = new UpdateSequencer();
  private usesAssistantStatus = false;

  readonly getBotUser = memoizeAsync(async () => {
    const { user_id: id, user: name } = await this.api.auth.test();
    return { id: id!, name: name! };
  });

  constructor(private readonly config: SlackConfig) {
    const { botToken, apiRoot, signingSecret } = config;
    this.clientOptions = {
      slackApiUrl: apiRoot,
      fetch: fetchWithProxy,
      logger: SILENT_LOGGER,
      timeout: REQUEST_TIMEOUT_MS,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
    };
    this.api = new WebClient(botToken, this.clientOptions);
    this.lookupApi = new WebClient(botToken, { ...this.clientOptions, timeout: LOOKUP_TIMEOUT_MS });
    if (!signingSecret) return;
    this.handlePostedUpdate = async (request, storeUpdate) => {
      const payload = parseSignedPayload(request, signingSecret);
      return payload.type === 'url_verification' ? payload.challenge : this.handleUpdate(payload, storeUpdate);
    };
  }

  async receiveUpdates({ storeUpdate, signal }: ConnectionContext): Promise<void> {
    const { appToken } = this.config;
    await this.getBotUser();
    if (!appToken) return waitUntilClosed(signal);

    const { SocketModeClient } = await import('@slack/socket-mode');
    // The SDK's own reconnection throws where nothing can catch it.
    const socket = new SocketModeClient({
      appToken,
      logger: SILENT_LOGGER,
      autoReconnectEnabled: false,
      dispatcher: getProxyDispatcher(),
      clientOptions: this.clientOptions,
    });
    socket.on('slack_event', ({ body, ack }: { body: SlackPayload; ack: () => Promise<void> }) => {
      // Slack resends an event that is not acknowledged.
      this.handleUpdate(body, storeUpdate)
        .then(() => ack())
        .catch(doNothing);
    });
    try {
      await waitUntilClosed(signal, (onClose, onError) => {
        socket.once('disconnected', onClose);
        socket.on('error', (error: unknown) => findProxyError(error) && onError(error));
        socket.start().catch(onError);
      });
    } finally {
      socket.disconnect().catch(doNothing);
    }
  }

  async resolveFileLocation(url: string): Promise<FileLocation> {
    const { botToken, apiRoot } = this.config;
    return { url: validateFileUrl(url, FILE_ORIGINS, apiRoot), headers: { authorization: `Bearer ${botToken}` } };
  }

  async getSenderName(user: string): Promise<string | undefined> {
    const cached = this.senderNames.get(user);
    if (cached) return cached.name;
    // Caches a failed lookup too, so that it is not repeated for each message.
    this.senderNames.set(user, {});
    const { profile, name: handle } = (await this.lookupApi.users.info({ user })).user!;
    const name = profile?.display_name || profile?.real_name || handle;
    this.senderNames.set(user, { name });
    return name;
  }

  async sendMessage(
    { chat: channel, thread: thread_ts }: ChatAddress,
    { content: text, buttons }: OutboundMessage<string>,
  ): Promise<string> {
    const blocks = buttons && createButtonBlocks(text, buttons);
    const { ts } = await this.api.chat.postMessage({ channel, thread_ts, text, blocks, ...NO_PARSING, ...NO_UNFURL });
    return ts!;
  }

  sendFile(address: ChatAddress, file: OutboundFile): Promise<unknown> {
    const api = new WebClient(this.config.botToken, { ...this.clientOptions, timeout: UPLOAD_TIMEOUT_MS });
    return sendFile(api, address, file);
  }

  async editMessage({ chat: channel }: ChatAddress, ts: string, text: string): Promise<void> {
    await this.api.chat.update({ channel, ts, text, ...NO_PARSING });
  }

  showTyping(address: ChatAddress): Promise<void> {
    return this.setStatus(address, 'processing');
  }

  hideTyping(address: ChatAddress): Promise<void> {
    return this.setStatus(address, 'active');
  }

  /** Outside a thread a bot cannot show typing, so a reaction shows that the run has started. */
  async addReaction({ chat: channel, thread }: ChatAddress, timestamp: string, receipt: Receipt): Promise<void> {
    if (receipt !== 'started' || !thread)
      await this.api.reactions.add({ channel, timestamp, name: REACTIONS[receipt] });
  }

  translateError(error: unknown): DeliveryError | undefined {
    if (error instanceof WebAPIRateLimitedError)
      return createStatusError(429, 'Slack returned HTTP 429.', error.retryAfter * 1000);
    if (error instanceof WebAPIHTTPError)
      return createStatusError(error.statusCode, `Slack returned HTTP ${error.statusCode}.`);
    if (!(error instanceof WebAPIPlatformError)) return undefined;
    const { error: code } = error.data;
    return new DeliveryError(`Slack returned: ${code}`, {
      isPermanent: !TRANSIENT_ERROR_PATTERN.test(code) && !TOKEN_ERROR_PATTERN.test(code),
    });
  }

  /** Only an app that is declared as an agent has sessions. Any other needs the deprecated method. */
  private async setStatus({ chat, thread }: ChatAddress, status: 'processing' | 'active'): Promise<void> {
    if (!thread) return;
    const target = { channel_id: chat, thread_ts: thread };
    if (!this.usesAssistantStatus) {
      try {
        await this.api.agents.sessions.setStatus({ ...target, status });
        return;
      } catch (error) {
        if (!this.translateError(error)?.isPermanent) throw error;
      }
    }
    await this.api.assistant.threads.setStatus({ ...target, status: status === 'processing' ? 'is working…' : '' });
    this.usesAssistantStatus = true;
  }

  private async handleUpdate(payload: SlackPayload, storeUpdate: StoreUpdate): Promise<void> {
    await this.sequencer.storeInOrder(payload.event?.channel ?? '', storeUpdate, async () => {
      const event = payload.event && (await completeFiles(payload.event, (id) => this.findFile(id)));
      return (botUser) => translateUpdate({ ...payload, event }, botUser.id);
    });
  }

  /** A transient error rejects, so that the event is not acknowledged and Slack sends it again. */
  private async findFile(file: string): Promise<SlackFile | undefined> {
    try {
      return (await this.lookupApi.files.info({ file })).file as SlackFile;
    } catch (error) {
      if (this.translateError(error)?.isPermanent) return undefined;
      throw error;
    }
  }
}

const createButtonBlocks = (text: string, buttons: Button[]): KnownBlock[] => [
  { type: 'section', text: { type: 'plain_text', text, emoji: false } },
  {
    type: 'actions',
    elements: buttons.map(({ label, command }) => ({
      type: 'button',
      action_id: BUTTON_PREFIX + label,
      text: { type: 'plain_text', text: label },
      value: command,
    })),
  },
];
