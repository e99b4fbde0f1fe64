// The time until runs resume after a worker fails, and until a post is rejected when Redis is unavailable.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../support/index.ts';
import type { Bench } from '../bench.ts';
import { requestJson, getEvents, postMessage } from '../http.ts';
import { createRange, measureDurationMs } from '../measure.ts';

/** A worker takes over nothing in its first two seconds. */
const TAKEOVER_GRACE_WAIT_MS = 3000;

export default async function runRecoverySuite(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const { url } = await bench.startSteerq({ redis, model, role: 'api' });
  const runs = bench.scaleCount(500);
  let worker = await bench.startSteerq({ redis, model, role: 'worker' });

  for (const signal of ['SIGKILL', 'SIGSTOP', 'SIGTERM'] as const) {
    const keys = createRange(runs).map((index) => `${signal}-${index}`);
    await Promise.all(keys.map((key) => postMessage(url, key, { text: `[hang ${key}]` })));
    for (const key of keys) await requestJson(`${model}/timestamps/opened-${key}`);
    const workerToKill = worker;
    worker = await bench.startSteerq({ redis, model, role: 'worker' });
    await sleep(TAKEOVER_GRACE_WAIT_MS);

    const signalledAt = Date.now();
    workerToKill.child.kill(signal);
    const waitForResume = (key: string) =>
      waitUntil(async () => (await getEvents(url, key)).find(({ type }) => type === 'run.resumed')?.at);
    let lastAt = 0;
    for (const key of keys) lastAt = Math.max(lastAt, await waitForResume(key));
    const metric = `${signal} to a worker → the last of its ${runs} runs resumes`;
    bench.reportMetric(metric, lastAt - signalledAt, 'ms', { atMost: 5000 });
    await Promise.all([workerToKill.kill(), ...keys.map((key) => requestJson(`${url}/v1/sessions/${key}/stop`, {}))]);
  }

  const measureRejectionMs = () =>
    measureDurationMs(() => assert.rejects(postMessage(url, 'refused', { text: 'anyone?' }), /answered 503/));
  redis.process.suspendProcess();
  bench.reportMetric('Redis frozen: a post → its 503', await measureRejectionMs(), 'ms', { atMost: 2000 });
  await redis.kill();
  bench.reportMetric('Redis killed: a post → its 503', await measureRejectionMs(), 'ms', { atMost: 2000 });
}
