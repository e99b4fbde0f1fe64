import { Injectable } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';

const getKey = (outlet: string): string => `steerq:{channels}:migrations:${outlet}`;

/** Stores the chats whose id has changed, as a Telegram group's does when it becomes a supergroup. */
@Injectable()
export class ChatMigrationRepository {
  constructor(private readonly redis: RedisConnections) {}

  /** Resolves once it is durable, because the platform announces a migration only once. */
  async saveMigration(outlet: string, originalChat: string, currentChat: string): Promise<void> {
    const key = getKey(outlet);
    const fields = { [`from:${originalChat}`]: currentChat, [`to:${currentChat}`]: originalChat };
    await this.redis.runWithTimeout(() => this.redis.commands.hset(key, fields));
    await this.redis.waitUntilDurable({
      barrierKey: 'steerq:{channels}:barrier',
      isApplied: async (client) => (await client.hexists(key, `from:${originalChat}`)) === 1,
    });
  }

  findCurrentChat(outlet: string, originalChat: string): Promise<string | undefined> {
    return this.readField(outlet, `from:${originalChat}`);
  }

  findOriginalChat(outlet: string, currentChat: string): Promise<string | undefined> {
    return this.readField(outlet, `to:${currentChat}`);
  }

  private async readField(outlet: string, field: string): Promise<string | undefined> {
    return (await this.redis.runWithTimeout(() => this.redis.commands.hget(getKey(outlet), field))) ?? undefined;
  }
}
