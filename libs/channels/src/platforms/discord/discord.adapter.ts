import { API, ButtonStyle, ComponentType, GatewayDispatchEvents, MessageFlags } from '@discordjs/core';
import type { GatewayDispatchPayload, RESTPostAPIChannelMessageJSONBody } from '@discordjs/core';
import { DiscordAPIError, HTTPError, RateLimitError, REST, type RESTOptions } from '@discordjs/rest';
import { fetchWithProxy, selectProxyServer } from '#libs/common';
import type { DiscordConfig } from '#libs/config';
import type { DeliveryError } from '../../errors.js';
import {
  REQUEST_TIMEOUT_MS,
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
import { memoizeAsync, validateFileUrl } from '../platform.utils.js';
import { createStatusError } from '../request-errors.js';
import { UpdateSequencer } from '../update-sequencer.js';
import { translateUpdate } from './dispatches.js';
import { formatter } from './formatter.js';
import { runGatewayConnection } from './gateway.js';
import { ManagedRoles } from './managed-roles.js';
import { MAX_FILE_BYTES, MAX_NONCE_CHARS, sendFile } from './send-file.js';

const FILE_ORIGINS = ['https://cdn.discordapp.com', 'https://media.discordapp.net'];
const REACTIONS = { steered: '👀', queued: '⏳' };
/** The SDK itself waits for a rate limit that resets within this time. */
const MAX_SDK_DELAY_MS = 1500;
const NO_PINGS_OR_EMBEDS = { allowed_mentions: { parse: [] }, flags: MessageFlags.SuppressEmbeds };

export class DiscordAdapter implements Platform<string> {
  readonly formatter = formatter;
  readonly maxFileBytes = MAX_FILE_BYTES;
  /** Discord gives its limits in headers, which the SDK follows. */
  readonly rateLimits: RateLimits = { getWriteIntervalMs: () => 0, typingIntervalMs: 8000 };
  private readonly client: API;
  private readonly sequencer = new UpdateSequencer();
  private readonly managedRoles = new ManagedRoles(
    (guildId) => this.api.guilds.getRoles(guildId),
    () => this.getBotUser(),
  );

  readonly getBotUser = memoizeAsync(async () => {
    const { id, username } = await this.api.users.getCurrent();
    return { id, name: username };
  });

  constructor(private readonly config: DiscordConfig) {
    const rest = new REST({
      api: config.apiRoot,
      timeout: REQUEST_TIMEOUT_MS,
      retries: 0,
      // The SDK has its own version of undici, which cannot use this version's dispatchers.
      ...(selectProxyServer(config.apiRoot) && { makeRequest: fetchWithProxy as RESTOptions['makeRequest'] }),
      rejectOnRateLimit: ({ retryAfter, timeToReset }) => Math.max(retryAfter, timeToReset) > MAX_SDK_DELAY_MS,
    });
    this.client = new API(rest);
  }

  /** The SDK clears its token after a 401, and would then reject every request. */
  private get api(): API {
    this.client.rest.setToken(this.config.token);
    return this.client;
  }

  async receiveUpdates(context: ConnectionContext): Promise<void> {
    await this.getBotUser();
    const credentials = { token: this.config.token, rest: this.api.rest };
    await runGatewayConnection(credentials, context, (dispatch) => this.handleUpdate(dispatch, context.storeUpdate));
  }

  async resolveFileLocation(url: string): Promise<FileLocation> {
    return { url: validateFileUrl(url, FILE_ORIGINS, this.config.apiRoot) };
  }

  async sendMessage(
    { chat }: ChatAddress,
    { content, buttons, replyTo, nonce }: OutboundMessage<string>,
  ): Promise<string> {
    const { id } = await this.api.channels.createMessage(chat, {
      content,
      components: buttons && createButtonRow(buttons),
      message_reference: replyTo ? { message_id: replyTo, fail_if_not_exists: false } : undefined,
      ...(nonce && { nonce: nonce.slice(0, MAX_NONCE_CHARS), enforce_nonce: true }),
      ...NO_PINGS_OR_EMBEDS,
    });
    return id;
  }

  sendFile(address: ChatAddress, file: OutboundFile): Promise<unknown> {
    return sendFile(this.api, address, file);
  }

  async editMessage({ chat }: ChatAddress, id: string, content: string): Promise<void> {
    await this.api.channels.editMessage(chat, id, { content, ...NO_PINGS_OR_EMBEDS });
  }

  showTyping({ chat }: ChatAddress): Promise<unknown> {
    return this.api.channels.showTyping(chat);
  }

  async addReaction({ chat }: ChatAddress, id: string, receipt: Receipt): Promise<void> {
    if (receipt !== 'started') await this.api.channels.addMessageReaction(chat, id, REACTIONS[receipt]);
  }

  translateError(error: unknown): DeliveryError | undefined {
    if (error instanceof RateLimitError) {
      return createStatusError(
        429,
        "Discord's rate limit was reached.",
        Math.ceil(Math.max(error.retryAfter, error.timeToReset)),
      );
    }
    if (!(error instanceof DiscordAPIError || error instanceof HTTPError)) return undefined;
    return createStatusError(error.status, `Discord returned HTTP ${error.status}: ${error.message}`);
  }

  private async handleUpdate(dispatch: GatewayDispatchPayload, storeUpdate: StoreUpdate): Promise<void> {
    const { channel_id: chat = '' } = (dispatch.d ?? {}) as { channel_id?: string };
    await this.sequencer.storeInOrder(chat, storeUpdate, async () => {
      const mentionedRoleId = await this.managedRoles.findMentionedRole(dispatch);
      return (botUser) => translateUpdate(dispatch, { userId: botUser.id, mentionedRoleId });
    });
    if (dispatch.t !== GatewayDispatchEvents.InteractionCreate) return;
    // This only stops the button's spinner, so a failure is ignored.
    this.api.interactions.deferMessageUpdate(dispatch.d.id, dispatch.d.token).catch(() => {});
  }
}

const createButtonRow = (buttons: Button[]): RESTPostAPIChannelMessageJSONBody['components'] => [
  {
    type: ComponentType.ActionRow,
    components: buttons.map(({ label, command }) => ({
      type: ComponentType.Button,
      style: ButtonStyle.Secondary,
      label,
      custom_id: command,
    })),
  },
];
