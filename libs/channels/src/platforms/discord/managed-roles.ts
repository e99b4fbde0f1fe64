import { GatewayDispatchEvents, type APIRole, type GatewayDispatchPayload } from '@discordjs/core';
import { LRUCache } from 'lru-cache';
import { warnThrottled } from '#libs/common/throttled-log';
import type { BotUser } from '../platform.js';

/** Finds the role that Discord creates for a bot in each guild. A message has only the ids of the roles it mentions. */
export class ManagedRoles {
  /** A role's bot never changes, so entries do not expire. */
  private readonly isBotRoleById = new LRUCache<string, boolean>({ max: 10_000 });

  constructor(
    private readonly listRoles: (guildId: string) => Promise<APIRole[]>,
    private readonly getBotUser: () => Promise<BotUser>,
  ) {}

  /** Never rejects, because that would close the connection of every chat. */
  async findMentionedRole({ t: event, d: data }: GatewayDispatchPayload): Promise<string | undefined> {
    if (event !== GatewayDispatchEvents.MessageCreate && event !== GatewayDispatchEvents.MessageUpdate)
      return undefined;
    const { guild_id: guildId, mention_roles: roleIds } = data;
    if (guildId && roleIds.some((id) => !this.isBotRoleById.has(id))) {
      await this.loadRoles(guildId, roleIds).catch((error: unknown) =>
        warnThrottled({ err: error }, "Could not read a Discord guild's roles"),
      );
    }
    return roleIds.find((id) => this.isBotRoleById.get(id));
  }

  private async loadRoles(guildId: string, roleIds: string[]): Promise<void> {
    const [roles, botUser] = await Promise.all([this.listRoles(guildId), this.getBotUser()]);
    const botRole = roles.find(({ tags }) => tags?.bot_id === botUser.id);
    for (const id of roleIds) this.isBotRoleById.set(id, id === botRole?.id);
  }
}
