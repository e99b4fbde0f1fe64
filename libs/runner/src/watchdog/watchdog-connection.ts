import type { RedisClient } from '#libs/redis/client';
import { writeLog } from './thread-logger.js';
import type { ScriptCall, WatchdogSettings } from './watchdog-protocol.js';

/** The watchdog thread's own connection to Redis. Its methods never reject. */
export class WatchdogConnection implements Disposable {
  private client?: Promise<RedisClient>;
  private isSilenced = false;

  constructor(private readonly settings: WatchdogSettings) {}

  renewLeases(): Promise<void> {
    return this.runScripts(this.settings.renewalCalls, []);
  }

  /** `causeSession` is the session that has caused it, '' if none has, and undefined if that is unknown. */
  endLeases(causeSession: string | undefined): Promise<void> {
    return this.runScripts(this.settings.expiryCalls, causeSession === undefined ? [] : [causeSession]);
  }

  [Symbol.dispose](): void {
    this.isSilenced = true;
    this.client?.then((client) => client.disconnect()).catch(() => {});
  }

  private async runScripts(calls: ScriptCall[], extraArgs: string[]): Promise<void> {
    const client = (this.client ??= this.createClient());
    const results = await Promise.allSettled(
      calls.map(async ({ lua, keys, args }) => (await client).eval(lua, keys.length, ...keys, ...args, ...extraArgs)),
    );
    const failure = results.find((result) => result.status === 'rejected');
    if (!failure || this.isSilenced) return;
    this.isSilenced = true;
    writeLog('warn', { err: failure.reason }, 'The watchdog could not update its leases');
  }

  private async createClient(): Promise<RedisClient> {
    const { createRedisClient } = await import('#libs/redis/client');
    const { url, config } = this.settings.connection;
    const client = createRedisClient(url, config);
    client.on('error', () => {});
    return client;
  }
}
