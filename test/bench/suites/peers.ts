// Both workloads on steerq and its peers, which alternate for five rounds.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bench, resolvePath } from '../bench.ts';
import { renderBarChart } from '../chart.ts';
import { requestJson } from '../http.ts';
import { runClosedLoop, getCpuMs, getMedian, getMemoryMb, getMonotonicMs, createRange } from '../measure.ts';
import { getRedisInfo } from '../redis-info.ts';
import {
  hasPeers,
  startBullmq,
  startRestate,
  startSplitSteerq,
  startSteerq,
  startWorkerd,
  type StartTarget,
} from '../targets.ts';
import { createReplyChunks, WORKLOADS } from '../workload.mjs';

const ROUNDS = 5;
const UNITS = {
  throughput: 'runs/s',
  'CPU per run': 'ms',
  'one-session p50': 'ms',
  'peak memory': 'MB',
  start: 'ms',
  'Redis memory per run': 'bytes',
};
type Metric = keyof typeof UNITS;
type WorkloadName = 'minimal' | 'realistic';

const APART = 'steerq, api and worker apart';
/** steerq's figure ÷ the better of the durable peers'. */
const TARGET_RATIOS: [WorkloadName, Metric, apart: number, together: number][] = [
  ['minimal', 'throughput', 3, 4],
  ['minimal', 'CPU per run', 0.65, 0.5],
  ['minimal', 'one-session p50', 1, 0.6],
  ['realistic', 'CPU per run', 0.4, 0.3],
];

async function runTrial(
  bench: Bench,
  startTarget: StartTarget,
  workloadName: WorkloadName,
): Promise<Record<Metric, number>> {
  const workload = WORKLOADS[workloadName];
  const expectedReply = createReplyChunks(workload).join('');
  const model = await bench.startModel();
  const startedAt = getMonotonicMs();
  const { sendMessage, pids, redis } = await startTarget(bench, model);
  let runCount = 0;
  const generateLoad = (name: string, sessionCount: number, runsPerSession: number) =>
    runClosedLoop(sessionCount, runsPerSession, async (session, index) => {
      assert.equal(await sendMessage(`${name}-${session}`, `message ${index}`), expectedReply);
      runCount++;
    });
  const getRedisBytes = async () => (redis ? (await getRedisInfo(redis)).used_memory_dataset! : NaN);

  await generateLoad('first', 1, 1);
  const startMs = getMonotonicMs() - startedAt;
  await generateLoad('warm', 32, bench.scaleCount(10));
  await sleep(1000);
  const runsPerSession = bench.scaleCount(workload.runsPerSession);
  const singleSession = await generateLoad('solo', 1, runsPerSession);
  await sleep(1000);
  const [bytesBefore, cpuBefore] = [await getRedisBytes(), getCpuMs(pids)];
  const concurrentSessions = await generateLoad('crowd', workload.sessionCount, runsPerSession);
  const measuredCount = workload.sessionCount * runsPerSession;
  const metrics = {
    throughput: concurrentSessions.perSecond,
    'CPU per run': (getCpuMs(pids) - cpuBefore) / measuredCount,
    'one-session p50': singleSession.p50,
    'peak memory': getMemoryMb(pids, 'VmHWM'),
    start: startMs,
    'Redis memory per run': ((await getRedisBytes()) - bytesBefore) / measuredCount,
  };
  assert.equal(await requestJson(`${model}/calls`), 2 * runCount);
  await bench.stopAll();
  return metrics;
}

async function compareTargets(bench: Bench, workloadName: WorkloadName): Promise<void> {
  const durablePeers = hasPeers ? { workerd: startWorkerd, Restate: startRestate } : {};
  const targets = { steerq: startSteerq, [APART]: startSplitSteerq, BullMQ: startBullmq, ...durablePeers };
  const trials: Record<string, Record<Metric, number>[]> = {};
  for (const _ of createRange(bench.quick ? 1 : ROUNDS)) {
    for (const [name, startTarget] of Object.entries(targets))
      (trials[name] ??= []).push(await runTrial(bench, startTarget, workloadName));
  }
  const getSamples = (name: string, metric: Metric) => trials[name]!.map((trial) => trial[metric]);
  for (const [metric, unit] of Object.entries(UNITS)) {
    for (const name in targets) {
      const samples = getSamples(name, metric);
      if (!samples.includes(NaN)) bench.reportSamples(`${workloadName}, ${metric}: ${name}`, samples, unit);
    }
  }
  if (!hasPeers) return;

  const getBestPeerValue = (metric: Metric) =>
    (metric === 'throughput' ? Math.max : Math.min)(
      ...Object.keys(durablePeers).map((name) => getMedian(getSamples(name, metric))),
    );
  for (const [, metric, apart, together] of TARGET_RATIOS.filter(([name]) => name === workloadName)) {
    for (const [name, ratio] of Object.entries({ [APART]: apart, steerq: together })) {
      const value = getMedian(getSamples(name, metric)) / getBestPeerValue(metric);
      const threshold = metric === 'throughput' ? { atLeast: ratio } : { atMost: ratio };
      bench.reportMetric(`${workloadName}, ${metric}: ${name} ÷ best peer`, value, '×', threshold);
    }
  }
  if (workloadName !== 'minimal') return;
  Bench.peerSingleSessionP50Ms = getBestPeerValue('one-session p50');
  const bars = Object.keys(targets).map((name): [string, number] => [name, getMedian(getSamples(name, 'throughput'))]);
  writeFileSync(
    resolvePath('../../.data/throughput.svg'),
    renderBarChart('Durable agent runs a second, 64 sessions, two cores', bars),
  );
}

export default async function runPeersSuite(bench: Bench): Promise<void> {
  if (!hasPeers) console.log('To compare with workerd and Restate, run: npm install --prefix test/bench/peers');
  for (const workloadName of Object.keys(WORKLOADS) as WorkloadName[]) {
    process.env.BENCH_WORKLOAD = workloadName;
    await compareTargets(bench, workloadName).finally(() => delete process.env.BENCH_WORKLOAD);
  }
}
