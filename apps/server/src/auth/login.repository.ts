import { Injectable } from '@nestjs/common';
import { RedisConnections, type Script } from '#libs/redis';
import type { Login } from './caller.js';

const getRevocationKey = (loginId: string): string => `steerq:revoked-login:${loginId}`;

/** The logins that were logged out, each until its cookie expires. Any failure is a `StorageUnavailableError`. */
@Injectable()
export class LoginRepository {
  private readonly revokeScript: Script<null>;

  constructor(private readonly redis: RedisConnections) {
    this.revokeScript = redis.defineScript(new URL('scripts/revokeLogin.lua', import.meta.url));
  }

  async revokeLogin({ id, expiresAt }: Login): Promise<void> {
    const ttlMs = Math.max(1, expiresAt - Date.now());
    const key = getRevocationKey(id);
    await this.redis.runWithTimeout(() => this.revokeScript([key], [ttlMs]));
    await this.redis.waitUntilDurable({
      barrierKey: `steerq:{${key}}:barrier`,
      isApplied: async (client) => (await client.exists(key)) === 1,
    });
  }

  async isRevoked(loginId: string): Promise<boolean> {
    return (await this.redis.runWithTimeout(() => this.redis.commands.exists(getRevocationKey(loginId)))) === 1;
  }
}
