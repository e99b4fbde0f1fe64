import { logger } from '#libs/common/logger';
import { formatOutletName, type BotConfig } from '#libs/config';
import { truncateText, type Route } from '#libs/session';
import { DeliveryError } from './errors.js';
import type { ChatAddress, Platform } from './platforms/platform.js';
import { createNetworkError } from './platforms/request-errors.js';

const SECRET_KEY_PATTERN = /token|secret/i;
const MAX_ERROR_CHARS = 300;
const WARNING_INTERVAL_MS = 60_000;

type PlatformRequest<Result> = (platform: Platform) => Promise<Result>;

/** One configured bot. It maps the platform's ids to steerq's, and redacts the errors of every call to the platform. */
export class Account {
  readonly name: string;
  private readonly secrets: string[];
  private readonly warnedAtByAction = new Map<string, number>();

  constructor(
    readonly channel: string,
    readonly config: BotConfig,
    readonly platform: Platform,
  ) {
    this.name = formatOutletName(channel, config);
    const settings = Object.entries({ ...config, ...('webhook' in config && config.webhook) });
    this.secrets = settings.flatMap(([key, value]) =>
      SECRET_KEY_PATTERN.test(key) && typeof value === 'string' ? value : [],
    );
  }

  getRoute({ chat, thread }: ChatAddress): Route {
    return { channel: this.channel, account: this.config.account, chat, thread };
  }

  /** A session's agent never changes, so a channel that is assigned to another agent starts new sessions. */
  getSessionKey(address: ChatAddress, agent?: string): string {
    if (agent !== undefined) return `${this.getSessionKey(address)}@${agent}`;
    const { session: template } = this.config;
    if (template === undefined) return [this.name, address.chat, address.thread].filter(Boolean).join(':');
    const route = this.getRoute(address);
    return template.replace(/\{(\w+)\}/g, (_, field: keyof Route) => route[field] ?? '-');
  }

  /** Several chats may share a session, and a platform's ids are unique only within a chat. */
  formatMessageId({ chat }: ChatAddress, platformId: string): string {
    return `${this.name}:${chat}:${platformId}`;
  }

  /** The platform's id in `messageId`, if that message came from this chat. */
  parsePlatformId(address: ChatAddress, messageId = ''): string | undefined {
    const prefix = this.formatMessageId(address, '');
    return messageId.startsWith(prefix) ? /^[\d.]+(?=:|$)/.exec(messageId.slice(prefix.length))?.[0] : undefined;
  }

  /** Rejects only with a `DeliveryError`, which is safe to log and to store. */
  async callPlatform<Result>(request: PlatformRequest<Result>): Promise<Result> {
    try {
      return await request(this.platform);
    } catch (error) {
      throw this.sanitizeError(error);
    }
  }

  /** Never rejects. A missing scope fails every call, so each `action` logs at most once per `WARNING_INTERVAL_MS`. */
  async tryCallPlatform<Result>(action: string, request: PlatformRequest<Result>): Promise<Result | undefined> {
    try {
      return await this.callPlatform(request);
    } catch (error) {
      if (Date.now() - (this.warnedAtByAction.get(action) ?? 0) < WARNING_INTERVAL_MS) return undefined;
      this.warnedAtByAction.set(action, Date.now());
      logger.warn({ outlet: this.name, cause: (error as Error).message }, `Could not ${action}`);
      return undefined;
    }
  }

  sanitizeError(error: unknown): DeliveryError {
    const cause =
      error instanceof DeliveryError ? error : (this.platform.translateError(error) ?? createNetworkError(error));
    const redactedMessage = this.secrets.reduce((text, secret) => text.replaceAll(secret, '[secret]'), cause.message);
    return new DeliveryError(truncateText(redactedMessage, MAX_ERROR_CHARS), cause);
  }
}
