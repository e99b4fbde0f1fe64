// An outlet is one configured bot account or webhook.
import type { Route } from '#libs/session';
import type { Config } from './config.js';
import type { BotConfig, WebhookConfig } from './schemas/channels.schema.js';
import { normalizeName } from './schemas/fields.js';

const PLATFORMS = ['telegram', 'slack', 'discord'] as const;

export const formatOutletName = (channel: string, { account }: { account?: string }): string =>
  account === undefined ? channel : `${channel}.${account}`;

/** The configuration key that holds a bot's settings. */
export const getChannelConfigKey = (channel: string): string =>
  PLATFORMS.some((name) => name === channel) ? `channels.${channel}` : `channels.adapters.${channel}`;

/** Every bot account, built in or bridged. */
export const getBots = ({ channels }: Config): { channel: string; bot: BotConfig }[] => [
  ...PLATFORMS.flatMap((channel) => channels[channel].map((bot) => ({ channel, bot }))),
  ...Object.entries(channels.adapters.bots).map(([channel, bot]) => ({ channel, bot })),
];

export const getOutletNames = (config: Config): string[] => [
  ...getBots(config).map(({ channel, bot }) => formatOutletName(channel, bot)),
  ...config.channels.webhook.map((webhook) => formatOutletName('webhook', webhook)),
];

export const findWebhook = ({ channels }: Config, outletName?: string): WebhookConfig | undefined =>
  channels.webhook.find((webhook) => formatOutletName('webhook', webhook) === outletName);

/** The key that `tenant` names, if it names one. */
export const findTenantKey = ({ access }: Config, tenant?: string): Config['access']['keys'][string] | undefined =>
  Object.entries(access.keys).find(([name]) => normalizeName(name) === tenant)?.[1];

export const findTenantPrefix = (config: Config, tenant?: string): string | undefined =>
  findTenantKey(config, tenant)?.prefix;

/** Whether the webhook serves only certain tenants: it lists them, or its `account` is a key's name. */
export const isReservedWebhook = (config: Config, { tenants, account }: WebhookConfig): boolean =>
  tenants !== undefined || findTenantPrefix(config, account) !== undefined;

/** A key's webhook also serves another key with the same prefix, which may be its replacement. */
export function servesTenant(config: Config, { tenants, account }: WebhookConfig, tenant: string): boolean {
  if (tenants) return tenants.includes(tenant);
  const prefix = findTenantPrefix(config, account);
  return prefix === undefined || prefix === findTenantPrefix(config, tenant);
}

/**
 * The outlet that delivers to a route, if any. A bot does so only for a caller that may make it write to any chat.
 * It prefers a webhook that serves `tenant`, but does not check that the result does.
 */
export function findOutletName(
  config: Config,
  route: Route | undefined,
  canUseBots?: boolean,
  tenant?: string,
): string | undefined {
  if (route?.channel === undefined) return undefined;
  const { channels } = config;
  const channel = normalizeName(route.channel);
  const isRouteAccount = ({ account }: { account?: string }): boolean =>
    account === route.account?.trim().toLowerCase();

  const bots = canUseBots && route.chat ? getBots(config) : [];
  const match = bots.find((candidate) => candidate.channel === channel && isRouteAccount(candidate.bot));
  if (match) return formatOutletName(channel, match.bot);

  const webhooks = channels.webhook.filter((candidate) => candidate.channels.includes(channel));
  const ownWebhooks = webhooks.filter((candidate) => tenant === undefined || servesTenant(config, candidate, tenant));
  // A route that names a webhook's account is never redirected to another webhook.
  const accountWebhook = (route.account === undefined ? ownWebhooks : webhooks).find(isRouteAccount);
  const webhook = accountWebhook ?? ownWebhooks[0] ?? webhooks[0];
  return webhook && formatOutletName('webhook', webhook);
}
