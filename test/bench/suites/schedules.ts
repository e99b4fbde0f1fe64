// What schedules cost while they wait, how late they fire, and what a burst of them does to other tenants.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../support/index.ts';
import type { Bench } from '../bench.ts';
import { executeStandardRun, getEvents, requestJson } from '../http.ts';
import { HEAP_PROBE_ENV, measureIdleUsage } from '../idle-usage.ts';
import { getMedian, getPercentile, measureDurationMs, runClosedLoop } from '../measure.ts';

const CLIENT_COUNT = 50;
const DAY_MS = 86_400_000;

const putSchedule = (url: string, key: string, fields: object) =>
  requestJson(`${url}/v1/sessions/${key}/schedules/s`, { text: 'look it up', ...fields }, 'PUT');

/** An expression that matches one second of the year. */
function createCron(atMs: number): string {
  const { second, minute, hour, day, month } = new Date(atMs).toTemporalInstant().toZonedDateTimeISO('UTC');
  return `${second} ${minute} ${hour} ${day} ${month} *`;
}

const forEachSession = (name: string, count: number, callback: (key: string) => Promise<unknown>) =>
  runClosedLoop(CLIENT_COUNT, count / CLIENT_COUNT, (clientIndex, index) =>
    callback(`${name}-${clientIndex}-${index}`),
  );

async function startSplitService(bench: Bench, workerCount: number) {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const { url } = await bench.startSteerq({ redis, model, role: 'api' });
  const startWorker = () => bench.startSteerq({ redis, model, role: 'worker' });
  return { url, workers: await Promise.all(Array.from({ length: workerCount }, startWorker)) };
}

async function measureWaitingCost(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const steerq = await bench.startSteerq({ redis, model, env: HEAP_PROBE_ENV });
  const cron = createCron(Date.now() + 2 * DAY_MS);
  const createSchedules = (name: string, count: number) =>
    forEachSession(name, count, (key) => putSchedule(steerq.url, key, { cron }));

  await createSchedules('warm', bench.scaleCount(15_000));
  const before = await measureIdleUsage(bench, steerq, redis, 1);
  const count = bench.scaleCount(100_000);
  await createSchedules('idle', count);
  const after = await measureIdleUsage(bench, steerq, redis, 2);

  const name = `${count} more schedules, not due`;
  bench.reportMetric(`${name}: process heap for each`, (after.heap - before.heap) / count, 'bytes');
  bench.reportMetric(`${name}: Redis memory for each`, (after.used_memory - before.used_memory) / count, 'bytes');
  bench.reportMetric(`${name}: CPU at rest before, with Redis`, before.cpu, 'ms/s');
  bench.reportMetric(`${name}: CPU at rest after, with Redis`, after.cpu, 'ms/s');
}

async function measureLateness(bench: Bench): Promise<void> {
  const { url } = await startSplitService(bench, 1);
  const count = bench.scaleCount(100);
  await putSchedule(url, 'one', { cron: '* * * * * *' });
  await sleep((count + 1) * 1000);

  const events = await getEvents(url, 'one');
  while (events.length % 1000 === 0) events.push(...(await getEvents(url, 'one', events.length)));
  const runs = events.filter(({ type }) => type === 'run.started');
  const delaysMs = events
    .filter(({ type }) => type === 'schedule.fired')
    .slice(0, count)
    .map(({ dueAt }, index) => runs[index].at - dueAt);
  assert.ok(delaysMs.length === count && Math.min(...delaysMs) >= 0, `Missing or early runs: ${delaysMs.join(' ')}`);
  bench.reportMetric('one schedule, from its time to the start of its run: p50', getMedian(delaysMs), 'ms');
  bench.reportMetric('one schedule: p99', getPercentile(delaysMs, 0.99), 'ms', { atMost: 100 });
}

async function measureBurst(bench: Bench): Promise<void> {
  const { url, workers } = await startSplitService(bench, 2);
  const count = bench.scaleCount(10_000);
  let sessionCount = 0;
  const measureAnswerMs = () =>
    measureDurationMs(() =>
      executeStandardRun(url, `small-${sessionCount++}`, { text: 'look it up', tenant: 'small' }),
    );
  const getRunCount = async () => (await requestJson(`${url}/v1/usage?tenant=burst`)).rows[0]?.runCount ?? 0;

  const dueAt = Math.ceil((Date.now() + 5000 + 2 * count) / 1000) * 1000;
  await forEachSession('burst', count, (key) => putSchedule(url, key, { cron: createCron(dueAt), tenant: 'burst' }));
  const idleMs = [];
  while (Date.now() < dueAt - 500) idleMs.push(await measureAnswerMs());
  assert.ok(idleMs.length > 0, 'The schedules were due before all were created.');
  await sleep(dueAt - Date.now());

  const killed = sleep(bench.scaleCount(1000)).then(() => workers[0]!.kill());
  const busyMs = [];
  const isBurstOver = async () => {
    busyMs.push(await measureAnswerMs());
    return (await getRunCount()) >= count;
  };
  await Promise.all([killed, waitUntil(isBurstOver, { timeoutMs: 300_000 })]);
  const burstMs = Date.now() - dueAt;

  let wrongCount = 0;
  await forEachSession('burst', count, async (key) => {
    const types = (await getEvents(url, key)).map(({ type }) => type);
    const isOnce = (expectedType: string) => types.filter((type) => type === expectedType).length === 1;
    if (!['schedule.fired', 'message.received', 'run.ended'].every(isOnce)) wrongCount++;
  });
  const name = `${count} due in one second, a worker killed`;
  bench.reportMetric(`${name}: not run exactly once`, wrongCount, '', { atMost: 0 });
  bench.reportMetric(`${name}: until the last answer`, burstMs / 1000, 's');
  bench.reportMetric("another tenant's message: p50 before", getMedian(idleMs), 'ms');
  bench.reportMetric("another tenant's message: p50 meanwhile", getMedian(busyMs), 'ms');
  bench.reportMetric("another tenant's message: longest meanwhile", Math.max(...busyMs), 'ms');
}

export default async function runSchedulesSuite(bench: Bench): Promise<void> {
  for (const runMeasurement of [measureBurst, measureLateness, measureWaitingCost]) {
    await runMeasurement(bench);
    await bench.stopAll();
  }
}
