import { Injectable } from '@nestjs/common';
import type { DenialCause, ModelEndpoint } from '#libs/agent';
import { RedisConnections, type Script, type WorkerEntry } from '#libs/redis';
import { FAIR_QUEUE_KEY_NAMES, type FairQueueEntry } from '#libs/scheduler';

/** `id` is the session key, and `priority` the start of its run. */
export interface PermitRequest extends FairQueueEntry {
  tokens: number;
}

/** What has happened on one worker since its last report. */
export interface GateChanges {
  opensBreaker?: true;
  closesBreaker?: true;
  /** A probe's permit was released without a request. */
  returnsProbe?: true;
  /** The provider has refused requests for its rate limit. */
  isRefused?: true;
  successCount: number;
  pauseMs: number;
  /** The actual usage minus that which was granted, by the second of the grant. */
  usageCorrections: { second: number; requests: number; tokens: number }[];
  delayedRequests: PermitRequest[];
  /** Those of runs that are about to be delayed. Each enters the queue after `leaseMs`, if it has not by then. */
  reservedRequests: PermitRequest[];
  resumedSessions: string[];
}

export interface GateReport extends GateChanges {
  workerId: string;
  /** The permits that the worker holds. They are released after `leaseMs` without another report. */
  permitCount: number;
  leaseMs: number;
  limits: ModelEndpoint['limits'];
  /** By priority. */
  requests: PermitRequest[];
  /** How many delayed runs the worker can resume. */
  resumeCapacity: number;
}

export interface GateReply {
  /** The breaker is open, a limit was learned, or runs wait. */
  isRestricted: boolean;
  isOpen: boolean;
  learnedLimit?: number;
  /** The model has answered some request in the last minute. */
  isResponding: boolean;
  /** By Redis's clock. */
  second: number;
  /** That many of the first `requests` have a permit. The rest are denied for `denialCause`. */
  grantedCount: number;
  denialCause?: DenialCause;
  /** The delayed runs that the worker must resume, each with a permit. */
  dequeuedRequests?: PermitRequest[];
}

const KEY_NAMES = [...FAIR_QUEUE_KEY_NAMES, 'state', 'workers', 'usage'];

const getKey = (endpointId: string, name: string): string => `steerq:{model:${endpointId}}:${name}`;

export const getGateEntry = (endpointId: string, workerId: string): WorkerEntry => ({
  key: getKey(endpointId, 'workers'),
  field: workerId,
  expiryProperty: 2,
});

/** The state that all workers share for each model. It only paces runs: each one also resumes by its own job. */
@Injectable()
export class ModelGateRepository {
  private readonly updateScript: Script<string>;

  constructor(private readonly redis: RedisConnections) {
    this.updateScript = redis.defineScript(new URL('scripts/updateModelGate.lua', import.meta.url));
  }

  async sendReport(endpointId: string, report: GateReport): Promise<GateReply> {
    const keys = KEY_NAMES.map((name) => getKey(endpointId, name));
    return JSON.parse(await this.updateScript(keys, [JSON.stringify(report)])) as GateReply;
  }

  waitBeforeRetry(): Promise<void> {
    return this.redis.waitBeforeRetry();
  }

  async isRestricted(endpointId: string): Promise<boolean> {
    return (await this.redis.commands.exists(getKey(endpointId, 'state'))) === 1;
  }
}
