import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Worker } from 'node:worker_threads';
import { Injectable, Optional, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import { HostTools } from '#libs/agent';
import { eventLoopMonitor } from '#libs/common';
import { logger } from '#libs/common/logger';
import { getUserCodeScope, USER_EXIT_CHANNEL } from '#libs/common/user-code';
import { Config, hasUserCode, Timings } from '#libs/config';
import { SHARDS } from '#libs/event-store';
import { loadScript, REDIS_REQUEST_TIMEOUT_MS, RedisConnections } from '#libs/redis';
import { RunnerService } from '../runner.service.js';
import { EXIT_REPORT_COUNT, HEARTBEAT_COUNT, SAMPLE_CHANNEL } from './watchdog-protocol.js';
import type { MainThreadSample, ScriptCall, ThreadLogEntry, WatchdogSettings } from './watchdog-protocol.js';

/** Runs a thread that keeps this worker's runs while user code blocks the event loop, and attributes its crashes. */
@Injectable()
export class WatchdogService implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly resources = new AsyncDisposableStack();

  constructor(
    private readonly runner: RunnerService,
    private readonly redis: RedisConnections,
    private readonly config: Config,
    private readonly timings: Timings,
    @Optional() private readonly hostTools?: HostTools,
  ) {}

  onApplicationBootstrap(): void {
    if (!this.hostTools && !hasUserCode(this.config)) return;
    const settings = this.createSettings();
    const { counters, heartbeatIntervalMs, maxBlockMs } = settings;
    const thread = this.startThread(settings);

    this.resources.use(
      eventLoopMonitor.startHeartbeat(heartbeatIntervalMs, maxBlockMs, () => Atomics.add(counters, HEARTBEAT_COUNT, 1)),
    );
    this.subscribeToChannel(SAMPLE_CHANNEL, (sample) => ((sample as MainThreadSample).scope = getUserCodeScope()));
    this.subscribeToChannel(USER_EXIT_CHANNEL, (scope) => {
      // The event loop will not run again, so only the thread can still write to Redis.
      thread.postMessage(scope);
      Atomics.wait(counters, EXIT_REPORT_COUNT, 0, REDIS_REQUEST_TIMEOUT_MS);
    });
  }

  onApplicationShutdown(): Promise<void> {
    return this.resources.disposeAsync();
  }

  private startThread(workerData: WatchdogSettings): Worker {
    const resourceLimits = { maxYoungGenerationSizeMb: 1 };
    const thread = new Worker(new URL('watchdog-thread.js', import.meta.url), { workerData, resourceLimits });
    // Only the main thread can reach a host application's logger.
    if (this.hostTools)
      thread.on('message', ({ level, fields, message }: ThreadLogEntry) => logger[level](fields, message));
    thread.on('error', (error) => logger.error({ err: error }, 'The watchdog thread has failed')).unref();
    return this.resources.use(thread);
  }

  private subscribeToChannel(name: string, listener: (message: unknown) => void): void {
    subscribe(name, listener);
    this.resources.defer(() => void unsubscribe(name, listener));
  }

  private createSettings(): WatchdogSettings {
    const { runLeaseMs, heartbeatIntervalMs } = this.timings;
    return {
      counters: new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT)),
      connection: this.redis.settings,
      heartbeatIntervalMs,
      leaseMs: runLeaseMs,
      // `RunLease.confirmOwnership` relies on no lease ending early.
      maxBlockMs: Math.max(this.config.worker.maxBlockMs, runLeaseMs),
      renewalCalls: [...this.createLeaseCalls('renew'), ...this.createEntryCalls()],
      expiryCalls: this.createLeaseCalls('end'),
    };
  }

  private createLeaseCalls(action: 'renew' | 'end'): ScriptCall[] {
    const lua = loadScript(new URL('scripts/setWorkerLeases.lua', import.meta.url));
    return SHARDS.map(({ deadlinesKey, migrationGuardKey, metaPrefix, attributionPrefix }) => ({
      lua,
      keys: [deadlinesKey, migrationGuardKey],
      args: [metaPrefix, attributionPrefix, this.runner.ownerPrefix, this.timings.runLeaseMs, action],
    }));
  }

  private createEntryCalls(): ScriptCall[] {
    const lua = loadScript(new URL('scripts/extendWorkerEntry.lua', import.meta.url));
    return this.runner.getWorkerEntries().map(({ key, field, expiryProperty }) => ({
      lua,
      keys: [key],
      args: [field, expiryProperty, this.timings.runLeaseMs],
    }));
  }
}
