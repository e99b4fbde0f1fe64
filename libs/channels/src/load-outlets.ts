// Each platform's SDK is imported only if that platform is configured.
import { assertPackagesInstalled, StartError } from '#libs/common';
import { logger } from '#libs/common/logger';
import { getChannelConfigKey, type Config } from '#libs/config';
import type { ChatMigrationRepository } from '#libs/ingestion';
import { Account } from './account.js';
import type { Outlet } from './delivery/outlet.js';
import type { BacklogRepository } from './inbound/backlog.repository.js';
import type { Bot } from './inbound/bot.js';
import type { UpdateIngestionService } from './inbound/update-ingestion.service.js';
import type { BridgeRepository } from './platforms/bridge/bridge.repository.js';
import { loadAdapters } from './platforms/bridge/load-adapters.js';

export async function loadBots(
  config: Config,
  updateIngestion: UpdateIngestionService,
  backlogs: BacklogRepository,
  chatMigrations: ChatMigrationRepository,
  bridgeRepository: BridgeRepository,
): Promise<Bot[]> {
  const accounts = [
    ...(await loadAccounts(config, chatMigrations)),
    ...(await loadBridgedAccounts(config, bridgeRepository)),
  ];
  if (accounts.length === 0) return [];
  for (const account of accounts) validateAccessRules(account, config);
  const { Bot } = await import('./inbound/bot.js');
  return accounts.map((account) => new Bot(account, updateIngestion, backlogs));
}

export function loadAccounts({ channels }: Config, chatMigrations?: ChatMigrationRepository): Promise<Account[]> {
  return Promise.all([
    ...channels.telegram.map(async (config) => {
      const { TelegramAdapter } = await import('./platforms/telegram/telegram.adapter.js');
      return new Account('telegram', config, new TelegramAdapter(config, chatMigrations));
    }),
    ...channels.slack.map(async (config) => {
      assertPackagesInstalled('Slack', ['@slack/web-api', ...(config.appToken ? ['@slack/socket-mode'] : [])]);
      const { SlackAdapter } = await import('./platforms/slack/slack.adapter.js');
      return new Account('slack', config, new SlackAdapter(config));
    }),
    ...channels.discord.map(async (config) => {
      assertPackagesInstalled('Discord', ['@discordjs/core', '@discordjs/rest', '@discordjs/ws']);
      const { DiscordAdapter } = await import('./platforms/discord/discord.adapter.js');
      return new Account('discord', config, new DiscordAdapter(config));
    }),
  ]);
}

async function loadBridgedAccounts({ channels }: Config, repository: BridgeRepository): Promise<Account[]> {
  const adapters = await loadAdapters(channels.adapters);
  if (adapters.size === 0) return [];
  const { BridgeAdapter } = await import('./platforms/bridge/bridge.adapter.js');
  const { getProfile } = await import('./platforms/bridge/profiles.js');
  return [...adapters].map(([channel, adapter]) => {
    const settings = channels.adapters.bots[channel]!;
    const { canEdit } = getProfile(adapter.name);
    const config = { ...settings, streaming: canEdit !== false && (settings.streaming ?? canEdit) };
    return new Account(channel, config, new BridgeAdapter(channel, config, adapter, repository));
  });
}

export async function loadWebhooks({ channels }: Config): Promise<Outlet[]> {
  if (channels.webhook.length === 0) return [];
  const { WebhookOutlet } = await import('./platforms/webhook/webhook-outlet.js');
  return channels.webhook.map((config) => new WebhookOutlet(config));
}

export function findUnknownRoleError(
  { channel, config }: Pick<Account, 'channel' | 'config'>,
  { access }: Config,
): string | undefined {
  const unknownRole = Object.values(config.roles).find((role) => !access.roles(role));
  return (
    unknownRole && `${getChannelConfigKey(channel)}.roles: ${JSON.stringify(unknownRole)} is not one of access.roles.`
  );
}

function validateAccessRules(account: Account, config: Config): void {
  const { name, channel } = account;
  const errorMessage = findUnknownRoleError(account, config);
  if (errorMessage) throw new StartError(errorMessage);
  if (account.config.allowFrom.length > 0) return;
  logger.warn(
    { outlet: name },
    `${getChannelConfigKey(channel)}.allowFrom is empty. Write to the bot, and this log names your id`,
  );
}
