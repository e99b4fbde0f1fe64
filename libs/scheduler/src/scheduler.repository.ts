import { Injectable } from '@nestjs/common';
import { Timings } from '#libs/config';
import { PubSubService } from '#libs/event-store';
import { RedisConnections, type Script, type WorkerEntry } from '#libs/redis';
import { FAIR_QUEUE_KEY_NAMES, type FairQueueEntry } from './fair-queue.js';

/** Added to the due time of new work, so that started runs, whose priority is their start time, precede it. */
export const NEW_RUN_PRIORITY_OFFSET = 1e13;
/** The name of the scheduler of workers' capacity. */
export const RUN_SCHEDULER = 'runs';

export interface SchedulerEntry extends FairQueueEntry {
  /** The most slots that its tenant may hold, over all workers. */
  concurrency?: number;
}

export interface SchedulerReport {
  workerId: string;
  /** Identifies a series of reports, the first of which has `sequence` 0 and all of the worker's slot counts. */
  generation: string;
  sequence: number;
  /** The slots that the worker holds, for each tenant with a concurrency whose count has changed. */
  slotCounts: [tenant: string, count: number][];
  newEntries: SchedulerEntry[];
  acknowledgedIds: string[];
  /** The most entries to grant. */
  capacity: number;
  /** The worker's slots are released after this long without another report. */
  slotTimeoutMs: number;
  acknowledgementTimeoutMs: number;
}

export interface SchedulerReply {
  /** Some entry waits only for a worker's capacity. */
  hasBacklog: boolean;
  waitingCount: number;
  grantedEntries?: SchedulerEntry[];
}

const KEY_NAMES = [...FAIR_QUEUE_KEY_NAMES, 'workers', 'running', 'suspended'];

const getKey = (scheduler: string, name: string): string => `steerq:{scheduler:${scheduler}}:${name}`;
const getKeys = (scheduler: string): string[] => KEY_NAMES.map((name) => getKey(scheduler, name));

/** The state that all workers share for each scheduler. It only orders work: the log and its jobs still hold it. */
@Injectable()
export class SchedulerRepository {
  private readonly updateScript: Script<string | null>;
  private readonly backlogScript: Script<[entryCount: number, oldestMs: number]>;
  private readonly countScript: Script<[tenant: string, entryCount: number][]>;

  constructor(
    private readonly redis: RedisConnections,
    private readonly pubSub: PubSubService,
    private readonly timings: Timings,
  ) {
    this.updateScript = redis.defineScript(new URL('scripts/updateScheduler.lua', import.meta.url));
    this.backlogScript = redis.defineScript(new URL('scripts/getSchedulerBacklog.lua', import.meta.url));
    this.countScript = redis.defineScript(new URL('scripts/countWaitingEntries.lua', import.meta.url));
  }

  /** Resolves to `undefined` if the report is out of sequence, and so was not applied. */
  async sendReport(scheduler: string, report: SchedulerReport): Promise<SchedulerReply | undefined> {
    const reply = await this.updateScript(getKeys(scheduler), [JSON.stringify(report)]);
    return reply === null ? undefined : (JSON.parse(reply) as SchedulerReply);
  }

  getWorkerEntry(scheduler: string, workerId: string): WorkerEntry {
    return { key: getKey(scheduler, 'workers'), field: workerId, expiryProperty: 'expiresAt' };
  }

  async hasEntries(scheduler: string): Promise<boolean> {
    return (await this.redis.commands.exists(getKey(scheduler, 'entries'))) === 1;
  }

  /** Calls `listener` with the id of each worker whose report starts a backlog. */
  subscribeToBacklog(scheduler: string, listener: (workerId: string) => void): Disposable {
    const channel = getKey(scheduler, 'workers');
    void this.pubSub.subscribeToChannel(channel, listener);
    return { [Symbol.dispose]: () => this.pubSub.unsubscribeFromChannel(channel) };
  }

  async countEntriesByTenant(scheduler: string, maxTenants: number): Promise<Map<string, number>> {
    return new Map(await this.redis.runWithTimeout(() => this.countScript(getKeys(scheduler), [maxTenants])));
  }

  getBacklog(scheduler: string): Promise<[entryCount: number, oldestMs: number]> {
    return this.backlogScript(getKeys(scheduler), [this.timings.jobGraceMs, NEW_RUN_PRIORITY_OFFSET]);
  }
}
