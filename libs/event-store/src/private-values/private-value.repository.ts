import { Injectable } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';
import { getPrivateKeys, getSessionKeys } from '../keys.js';

/** Reads private contexts and computed instructions, which commits write. */
@Injectable()
export class PrivateValueRepository {
  constructor(private readonly redis: RedisConnections) {}

  /** During an outage, it waits for the connection. */
  async readValue(sessionKey: string, field: string): Promise<string | undefined> {
    return (await this.redis.commands.hget(getPrivateKeys(getSessionKeys(sessionKey)).key, field)) ?? undefined;
  }

  /** A context of a failed message. */
  async readFailedValue(sessionKey: string, field: string): Promise<string | undefined> {
    const { failedKeys } = getPrivateKeys(getSessionKeys(sessionKey));
    const values = await this.redis.runWithTimeout(() =>
      Promise.all(failedKeys.map((key) => this.redis.commands.hget(key, field))),
    );
    return values.find((value) => value !== null);
  }
}
