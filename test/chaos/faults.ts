import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil, type Cluster, type SteerqProcess } from '../support/index.ts';
import type { MockAgent } from './agent.ts';
import { Random, expandWeights } from './random.ts';

const WEIGHTS = {
  'kill-worker': 4,
  'term-worker': 2,
  'freeze-worker': 3,
  'block-worker': 1,
  'cut-worker': 1,
  'black-hole-worker': 1,
  'lose-replies-worker': 1,
  'kill-api': 2,
  'term-api': 1,
  'freeze-api': 1,
  'cut-api': 1,
  'black-hole-api': 1,
  'lose-replies-api': 1,
  'kill-redis': 1,
  'flush-scripts-redis': 1,
  'disconnect-redis': 1,
  'kill-channels': 1,
  'freeze-channels': 1,
  'outage-model': 1,
  'limit-model': 1,
};
export type FaultKind = keyof typeof WEIGHTS;
export const FAULT_KINDS = Object.keys(WEIGHTS) as FaultKind[];

type Role = 'worker' | 'api' | 'channels';
/** A worker's outage usually exceeds its lease duration. */
const OUTAGE_RANGE_MS = {
  worker: [3000, 7000],
  api: [500, 3000],
  channels: [3000, 7000],
  model: [2000, 6000],
} as const;
const MODEL_CONCURRENCY_LIMIT = 20;
/** A worker that finishes no tool call within this time is not blocked. */
const BLOCK_START_TIMEOUT_MS = 3000;
const START_ATTEMPTS = 5;

export interface Fault {
  kind: FaultKind;
  pid?: number;
  at: number;
  recoveredAt: number;
}

/** Returns `count` faults from repeated shuffles of the weighted kinds, or from `kinds` in round-robin order. */
export function planFaults(count: number, seed: number, kinds?: FaultKind[]): FaultKind[] {
  const random = new Random(seed, 'plan');
  const plan: FaultKind[] = [];
  while (plan.length < count) plan.push(...(kinds ?? random.shuffleItems(expandWeights(WEIGHTS))));
  return plan.slice(0, count);
}

/** Injects faults and reverts them. Faults overlap, but one process of each role always stays healthy. */
export class FaultInjector {
  readonly history: Fault[] = [];
  readonly #cluster: Cluster;
  readonly #random: Random;
  readonly #faultedProcesses = new Set<SteerqProcess>();
  readonly #stoppedProcesses = new Map<SteerqProcess, 'kill' | 'term'>();
  readonly #agent: MockAgent;
  readonly #faultedServices = new Set<string>();

  constructor(cluster: Cluster, agent: MockAgent, seed: number) {
    this.#agent = agent;
    this.#cluster = cluster;
    this.#random = new Random(seed, 'faults');
  }

  get recoveredCount(): number {
    return this.history.filter(({ recoveredAt }) => recoveredAt < Infinity).length;
  }

  /** The processes that exited unexpectedly, or with a non-zero code after SIGTERM. */
  get crashes(): string[] {
    return this.#cluster.processes
      .filter(({ steerq }) => steerq.url && steerq.exit && this.#stoppedProcesses.get(steerq) !== 'kill')
      .filter(({ steerq }) => !this.#stoppedProcesses.has(steerq) || steerq.exit!.code !== 0)
      .map(({ role, steerq }) => `${role} exited with ${JSON.stringify(steerq.exit)}: ${steerq.output.slice(-1000)}`);
  }

  canInjectFault(kind: FaultKind): boolean {
    const [, target] = parseFaultKind(kind);
    return target === 'redis' || target === 'model'
      ? !this.#faultedServices.has(target)
      : this.#getHealthyProcesses(target).length > 1;
  }

  /** Resolves when the target has recovered from the fault. */
  async injectFault(kind: FaultKind): Promise<void> {
    const [action, target] = parseFaultKind(kind);
    const fault: Fault = { kind, at: Date.now(), recoveredAt: Infinity };
    this.history.push(fault);
    if (target === 'redis' || target === 'model') {
      this.#faultedServices.add(target);
      await (target === 'redis' ? this.#injectRedisFault(action) : this.#injectModelFault(action));
      this.#faultedServices.delete(target);
    } else {
      const targetProcess = this.#random.pickItem(this.#getHealthyProcesses(target));
      fault.pid = targetProcess.pid;
      this.#faultedProcesses.add(targetProcess);
      await this.#injectProcessFault(action, targetProcess, target);
      this.#faultedProcesses.delete(targetProcess);
    }
    fault.recoveredAt = Date.now();
  }

  async #injectModelFault(action: string): Promise<void> {
    const { provider } = this.#agent;
    if (action === 'outage') provider.outageStatus = this.#random.pickItem([500, 503]);
    else provider.concurrencyLimit = MODEL_CONCURRENCY_LIMIT;
    await sleep(this.#random.nextInteger(...OUTAGE_RANGE_MS.model));
    provider.outageStatus = undefined;
    provider.concurrencyLimit = Infinity;
  }

  async #injectRedisFault(action: string): Promise<void> {
    const { redis } = this.#cluster;
    if (action === 'flush-scripts') await redis.call('SCRIPT', 'FLUSH');
    else if (action === 'disconnect') await redis.call('CLIENT', 'KILL', 'SKIPME', 'yes');
    else {
      await redis.kill();
      await sleep(this.#random.nextInteger(0, 1500));
      await redis.restartIfStopped();
    }
  }

  async #injectProcessFault(action: string, targetProcess: SteerqProcess, role: Role): Promise<void> {
    const { redisProxy } = targetProcess;
    if (action === 'kill' || action === 'term') {
      this.#stoppedProcesses.set(targetProcess, action);
      await Promise.all([
        action === 'kill' ? targetProcess.kill() : targetProcess.terminate(),
        this.#startProcess(role),
      ]);
      return redisProxy.stop();
    }
    const durationMs = this.#random.nextInteger(OUTAGE_RANGE_MS[role][0], OUTAGE_RANGE_MS[role][1]);
    if (action === 'block') await this.#startBlock(targetProcess.pid, durationMs);
    if (action === 'freeze') targetProcess.suspendProcess();
    if (action === 'cut') redisProxy.dropConnections();
    if (action === 'black-hole') redisProxy.dropTraffic();
    if (action === 'lose-replies') redisProxy.pauseReplies();
    await sleep(durationMs);
    if (action === 'lose-replies') redisProxy.dropConnections();
    targetProcess.resumeProcess();
    redisProxy.restoreTraffic();
    await waitUntil(async () => targetProcess.exit ?? (await targetProcess.isReady()), { timeoutMs: 60_000 });
  }

  async #startBlock(pid: number, durationMs: number): Promise<void> {
    const { pendingBlocks } = this.#agent;
    const deadline = Date.now() + BLOCK_START_TIMEOUT_MS;
    pendingBlocks.set(pid, durationMs);
    await waitUntil(() => !pendingBlocks.has(pid) || Date.now() > deadline);
    pendingBlocks.delete(pid);
  }

  /** Retries up to `START_ATTEMPTS` times, because steerq fails to start while Redis is unavailable. */
  async #startProcess(role: Role, attempt = 1): Promise<void> {
    try {
      await this.#cluster.startProcess(role);
    } catch (error) {
      if (attempt === START_ATTEMPTS) throw error;
      await this.#startProcess(role, attempt + 1);
    }
  }

  #getHealthyProcesses(role: Role): SteerqProcess[] {
    return this.#cluster.processes
      .filter((entry) => entry.role === role)
      .map(({ steerq }) => steerq)
      .filter((steerq) => steerq.url && !steerq.exit && !this.#faultedProcesses.has(steerq));
  }
}

const parseFaultKind = (kind: FaultKind) =>
  kind.split(/-(?=\w+$)/) as [action: string, target: Role | 'redis' | 'model'];
