import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { findRedisServer } from '#libs/redis/embedded';
import { findStablePort } from './listen.ts';
import { TestProcess } from './test-process.ts';

const DURABLE = { appendonly: 'yes', appendfsync: 'always', save: '' };

export interface Variant {
  /** The server's program, if it is not the usual one. */
  path?: string;
  /** Makes it a sentinel, with this file. */
  sentinelConfig?: string;
}

/** A real Redis that syncs every write, and comes back from a kill with its port and data. */
export class RedisServer {
  process!: TestProcess;
  readonly port: number;
  readonly #dir: string;
  readonly #args: string[];
  readonly #variant: Variant;

  /** `settings` are redis.conf directives. */
  static async start(settings: Record<string, string> = {}, variant: Variant = {}): Promise<RedisServer> {
    const dir = await mkdtemp(join(tmpdir(), 'steerq-redis-'));
    if (variant.sentinelConfig) await writeFile(join(dir, 'sentinel.conf'), variant.sentinelConfig);
    const server = new RedisServer(await findStablePort(), dir, settings, variant);
    await server.restartIfStopped();
    return server;
  }

  private constructor(port: number, dir: string, settings: Record<string, string>, variant: Variant) {
    this.port = port;
    this.#dir = dir;
    this.#variant = variant;
    const all = { bind: '127.0.0.1', port: String(port), dir, ...DURABLE, ...settings };
    this.#args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, value]);
    if (variant.sentinelConfig) this.#args.unshift(join(dir, 'sentinel.conf'), '--sentinel');
  }

  get url(): string {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Runs one command on a connection of its own. */
  async call(command: string, ...args: (string | number)[]): Promise<unknown> {
    const client = new Redis(this.url);
    try {
      return await client.call(command, ...args);
    } finally {
      client.disconnect();
    }
  }

  async kill(): Promise<void> {
    await this.process.kill();
  }

  /** Starts it unless it is running. */
  async restartIfStopped(): Promise<void> {
    if (this.process && !this.process.exit) return;
    this.process = new TestProcess(this.#variant.path ?? (await findRedisServer()), this.#args);
    await this.process.waitForOutput(/Ready to accept connections|\+monitor /);
  }

  async stop(): Promise<void> {
    await this.kill();
    await rm(this.#dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
