import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer, SteerqProcess } from '../support/index.ts';
import { resolvePath, type Bench } from './bench.ts';
import { getCpuMs } from './measure.ts';
import { getRedisInfo } from './redis-info.ts';

export const HEAP_PROBE_ENV = { NODE_OPTIONS: `--expose-gc --import=${resolvePath('heap-probe.mjs')}` };
/** A process evicts a session from its cache 60 s after its last use. */
const CACHE_EVICTION_WAIT_MS = 65_000;

async function getHeapBytes(steerq: SteerqProcess, probeNumber: number): Promise<number> {
  steerq.child.kill('SIGUSR2');
  return Number((await steerq.waitForOutput(new RegExp(`probe ${probeNumber}: (\\d+) bytes`)))[1]);
}

/** `steerq` needs `HEAP_PROBE_ENV`. `cpu` is in milliseconds a second, and includes Redis. */
export async function measureIdleUsage(bench: Bench, steerq: SteerqProcess, redis: RedisServer, probeNumber: number) {
  await sleep(bench.scaleCount(CACHE_EVICTION_WAIT_MS));
  const cpuBefore = getCpuMs([steerq.pid, redis.process.pid]);
  await sleep(bench.scaleCount(10_000));
  const cpu = getCpuMs([steerq.pid, redis.process.pid]) - cpuBefore;
  return { cpu: cpu / 10, heap: await getHeapBytes(steerq, probeNumber), ...(await getRedisInfo(redis)) };
}
