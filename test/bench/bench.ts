import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { TestProcess, RedisServer, SteerqProcess, type Role } from '../support/index.ts';
import { getMedian } from './measure.ts';

export const resolvePath = (path: string) => fileURLToPath(new URL(path, import.meta.url));

// The system's temporary directory is often a tmpfs, where fsync has no cost, so use .data instead.
process.env.TMPDIR = resolvePath('../../.data');
mkdirSync(process.env.TMPDIR, { recursive: true });

export interface Threshold {
  atLeast?: number;
  atMost?: number;
}

export interface ServiceOptions {
  redis: RedisServer;
  /** The origin of a model from `Bench.startModel`. */
  model?: string;
  role?: Role;
  /** Top-level keys that replace those of the default configuration. */
  config?: object;
  env?: NodeJS.ProcessEnv;
}

const roundValue = (value: number) => (Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/** Starts processes for a suite, stops them after it, and reports its metrics. */
export class Bench {
  /** Set by the `peers` suite, for those that follow it. */
  static peerSingleSessionP50Ms: number | undefined;
  readonly quick: boolean;
  readonly #cleanupCallbacks: (() => unknown)[] = [];

  constructor(quick: boolean) {
    this.quick = quick;
  }

  /** Returns `fullCount`, or 1/50 of it (at least 2) under `--quick`. */
  scaleCount(fullCount: number): number {
    return this.quick ? Math.max(2, Math.ceil(fullCount / 50)) : fullCount;
  }

  reportMetric(metric: string, value: number, unit: string, { atLeast, atMost }: Threshold = {}): void {
    const isMet = value >= (atLeast ?? -Infinity) && value <= (atMost ?? Infinity);
    const bound =
      atLeast === undefined ? atMost !== undefined && `≤ ${roundValue(atMost)}` : `≥ ${roundValue(atLeast)}`;
    const status = bound ? `target ${bound}: ${isMet ? 'met' : 'MISSED'}` : '';
    console.log(`${metric.padEnd(72)} ${String(roundValue(value)).padStart(8)} ${unit.padEnd(8)} ${status}`.trimEnd());
  }

  /** Reports the median of `samples`, and their range. */
  reportSamples(metric: string, samples: number[], unit: string): void {
    this.reportMetric(
      metric,
      getMedian(samples),
      `${unit} (${roundValue(Math.min(...samples))} to ${roundValue(Math.max(...samples))})`,
    );
  }

  onStop(stop: () => unknown): void {
    this.#cleanupCallbacks.push(stop);
  }

  async stopAll(): Promise<void> {
    for (const stop of this.#cleanupCallbacks.splice(0).reverse()) await stop();
  }

  createTempDirectory(): string {
    const directory = mkdtempSync(join(process.env.TMPDIR!, 'bench-'));
    this.onStop(() => rmSync(directory, { recursive: true, force: true }));
    return directory;
  }

  startProcess(command: string, args: string[], env: NodeJS.ProcessEnv = {}): TestProcess {
    const program = new TestProcess(command, args, { env: { ...process.env, ...env } });
    this.onStop(() => program.kill());
    return program;
  }

  /** Runs a script that prints `listening on URL`. */
  async startServer(script: string, env?: NodeJS.ProcessEnv): Promise<{ url: string; pid: number }> {
    const program = this.startProcess(process.execPath, [resolvePath(script)], env);
    return { url: (await program.waitForOutput(/listening on (\S+)\n/))[1]!, pid: program.pid };
  }

  /** Starts the mock model in model.ts and returns its origin. */
  async startModel(): Promise<string> {
    return (await this.startServer('model.ts')).url;
  }

  async startRedis(): Promise<RedisServer> {
    const redis = await RedisServer.start();
    this.onStop(() => redis.stop());
    return redis;
  }

  /** Starts steerq with its default settings, `model`, and the tools in tools.mjs. */
  async startSteerq({ redis, model, role = 'all', config, env }: ServiceOptions): Promise<SteerqProcess> {
    const file = join(this.createTempDirectory(), 'steerq.json');
    const defaults = {
      model: model && { baseUrl: `${model}/v1`, name: 'bench' },
      tools: { module: resolvePath('tools.mjs') },
    };
    writeFileSync(file, JSON.stringify({ ...defaults, ...config }));
    const args = ['serve', '--role', role, '--config', file, '--port', '0'];
    const steerq = new SteerqProcess(args, { STEERQ_REDIS_URL: redis.url, ...env });
    this.onStop(() => steerq.kill());
    return steerq.waitUntilListening();
  }
}
