import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { OnApplicationShutdown } from '@nestjs/common';
import { eventLoopMonitor, ResponseTimeout } from '#libs/common';
import { logger } from '#libs/common/logger';
import type { Config } from '#libs/config';
import { allowScriptsOutOfMemory } from './allow-out-of-memory.js';
import { createRedisClient, getPrimaries, restartSocketTimeouts } from './create-client.js';
import type { ConnectionSettings, RedisClient } from './create-client.js';
import { DurabilityMonitor, type Write } from './durability/durability-monitor.js';
import { createUnreachableError, getRootCause, StorageUnavailableError, throwRequestRefused } from './errors.js';
import { loadScript } from './lua-loader.js';
import { createStartError, runPreflightChecks } from './preflight.js';
import { parseRedisUrl } from './redis-url.js';
import { FORMAT_KEY, readStoredFormat } from './stored-format.js';
import { DEFERRED_SYNC_TIMEOUT_MS, REDIS_REQUEST_TIMEOUT_MS, REDIS_RETRY_DELAY_MS } from './timeouts.js';

export type ScriptArgument = string | number | Buffer;
export type Script<Reply> = (keys: string[], args?: ScriptArgument[]) => Promise<Reply>;

/** A process's connections to Redis. Their number does not depend on the number of sessions. */
export class RedisConnections implements OnApplicationShutdown, Disposable {
  readonly subscriber: RedisClient;
  /** For BullMQ. Its blocking reads inherit this connection's options, and return nothing for up to ten seconds. */
  readonly jobs: RedisClient;
  private isCorked = false;
  private isClosed = false;

  private constructor(
    readonly commands: RedisClient,
    readonly durability: DurabilityMonitor,
    /** Pub/sub ignores the database number, so this precedes each channel's name outside database 0. */
    readonly channelPrefix: string,
    readonly settings: ConnectionSettings,
    readonly storedFormat: number,
  ) {
    const { url, config } = settings;
    this.subscriber = createRedisClient(url, config, { isSubscriber: true });
    this.jobs = createRedisClient(url, config, { socketTimeout: 15_000 });
    // Jobs derive from accepted work, which must be able to finish.
    allowScriptsOutOfMemory(this.jobs);
    // All three fail together, and `commands` reports it.
    for (const client of [this.subscriber, this.jobs]) client.on('error', () => {});
    logOutages(commands);
    eventLoopMonitor.on('unblocked', this.restartSocketTimeouts);
  }

  static async openConnections(urlText: string, config: Config): Promise<RedisConnections> {
    const url = parseRedisUrl(urlText);
    const commands = createRedisClient(url, config);
    const durability = new DurabilityMonitor(commands, url, config);
    const channelPrefix = url.db === 0 ? '' : `steerq:db${url.db}:`;
    try {
      await runPreflightChecks(commands, config.redis.acceptDataLoss);
      const format = await readStoredFormat(commands);
      await durability.startPolling();
      return new RedisConnections(
        commands,
        durability,
        channelPrefix,
        { url, config: { redis: config.redis } },
        format,
      );
    } catch (error) {
      commands.on('error', () => {}).disconnect();
      throw await createStartError(error, url, config);
    }
  }

  get isReachable(): boolean {
    return this.commands.status === 'ready';
  }

  get compressesEntries(): boolean {
    return this.storedFormat >= 2;
  }

  /** How long a caller waits for a command's commit. */
  get commitTimeoutMs(): number {
    return REDIS_REQUEST_TIMEOUT_MS + (this.durability.hasDeferredSync ? DEFERRED_SYNC_TIMEOUT_MS : 0);
  }

  /** The error for a write that was not confirmed in time. */
  readonly createTimeoutError = (): StorageUnavailableError => {
    const { problem } = this.durability;
    return problem && this.isReachable ? new StorageUnavailableError(problem) : createUnreachableError();
  };

  /** Resolves once no failover or crash can undo `write`. After `commitTimeoutMs`, it is a `StorageUnavailableError`. */
  async waitUntilDurable(write: Write): Promise<void> {
    const deadline = performance.now() + this.commitTimeoutMs;
    while (!(await this.durability.isDurable(write))) {
      if (performance.now() > deadline) throw this.createTimeoutError();
      await sleep(REDIS_RETRY_DELAY_MS);
    }
  }

  /** For an unbounded retry loop. It never resolves once the connections are closed, because no retry could succeed. */
  async waitBeforeRetry(delayMs: number = REDIS_RETRY_DELAY_MS): Promise<void> {
    await sleep(delayMs, undefined, { ref: false });
    if (this.isClosed) await new Promise(() => {});
  }

  /** Reads a key, because a cluster that is down still answers PING. */
  async assertAvailable(): Promise<void> {
    await this.runWithTimeout(() => this.commands.exists(FORMAT_KEY));
  }

  /** For a request that a caller waits on: any failure, or `REDIS_REQUEST_TIMEOUT_MS`, is a `StorageUnavailableError`. */
  async runWithTimeout<Result>(request: () => Promise<Result>): Promise<Result> {
    if (!this.isReachable) throw createUnreachableError();
    const timeout = Promise.withResolvers<never>();
    using _timeout = new ResponseTimeout(REDIS_REQUEST_TIMEOUT_MS, () => timeout.reject(createUnreachableError()));
    return await Promise.race([request(), timeout.promise]).catch(throwRequestRefused);
  }

  /** Registers a Lua script on the `commands` connection, and returns the function that runs it. */
  defineScript<Reply>(file: URL, replyEncoding: 'text' | 'binary' = 'text'): Script<Reply> {
    const name = basename(file.pathname);
    this.commands.defineCommand(name, { lua: loadScript(file).replace('$CHANNEL_PREFIX', this.channelPrefix) });
    const command = Reflect.get(this.commands, replyEncoding === 'text' ? name : `${name}Buffer`) as (
      ...args: unknown[]
    ) => Promise<Reply>;
    return (keys, args = []) => {
      this.batchWrites();
      return command.call(this.commands, keys.length, keys, args);
    };
  }

  /** Sends this tick's commands in one packet, so that Redis also syncs them to disk once. */
  batchWrites(): void {
    if (this.isCorked || !this.isReachable) return;
    const nodes = [...getPrimaries(this.commands), ...getPrimaries(this.jobs)];
    const streams = nodes.filter(({ status }) => status === 'ready').map(({ stream }) => stream);
    this.isCorked = true;
    for (const stream of streams) stream.cork();
    process.nextTick(() => {
      this.isCorked = false;
      for (const stream of streams) stream.uncork();
    });
  }

  onApplicationShutdown(): void {
    this[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.isClosed = true;
    eventLoopMonitor.off('unblocked', this.restartSocketTimeouts);
    this.durability[Symbol.dispose]();
    for (const client of [this.commands, this.subscriber, this.jobs]) client.disconnect();
  }

  private readonly restartSocketTimeouts = (): void => {
    for (const client of [this.commands, this.subscriber, this.jobs]) restartSocketTimeouts(client);
  };
}

function logOutages(client: RedisClient): void {
  let isDown = false;
  client.on('error', (error: Error) => {
    if (!isDown) logger.warn({ cause: getRootCause(error).message }, 'Redis is unreachable');
    isDown = true;
  });
  client.on('ready', () => {
    if (isDown) logger.info('The Redis connection is restored');
    isDown = false;
  });
}
