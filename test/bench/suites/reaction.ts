// The latency of a steer, an interrupt and a debounced run, with the API and the worker in separate processes.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bench } from '../bench.ts';
import { postAndWait, requestJson, executeStandardRun, getEvents, postMessage } from '../http.ts';
import { runClosedLoop, getMedian, getMonotonicMs, getPercentile } from '../measure.ts';

const DEBOUNCE_MS = 500;

/** Starts `perSecond` runs per second (open loop). Returns a function that stops the load. */
function startBackgroundLoad(api: string, perSecond: number): () => Promise<unknown> {
  const startedAt = getMonotonicMs();
  const runs: Promise<void>[] = [];
  const timer = setInterval(() => {
    while (runs.length < ((getMonotonicMs() - startedAt) / 1000) * perSecond) {
      runs.push(executeStandardRun(api, `background-${Math.floor(runs.length / 1920)}-${runs.length % 64}`));
    }
  }, 1);
  return () => {
    clearInterval(timer);
    return Promise.all(runs);
  };
}

async function measureSteerDelay(api: string, key: string): Promise<number> {
  await postMessage(api, key, { text: '[pause]' });
  const delay = Number(await postAndWait(api, key, { text: '[since pause]' }));
  assert.ok(delay > 0, 'The steer was not taken in at the boundary.');
  return delay;
}

/** Negative where the model's connection closed before the 202 arrived. */
async function measureAbortDelay(api: string, model: string, key: string): Promise<number> {
  await postMessage(api, key, { text: `[hang ${key}]` });
  await requestJson(`${model}/timestamps/opened-${key}`);
  await sleep(20);
  await postMessage(api, key, { text: 'never mind', mode: 'interrupt' });
  const acceptedAt = getMonotonicMs();
  return (await requestJson(`${model}/timestamps/closed-${key}`)) - acceptedAt;
}

async function measureDebounceLag(api: string, key: string): Promise<number> {
  await postMessage(api, key, { text: '[pause]' });
  await executeStandardRun(api, key, { text: 'afterwards', mode: 'followup' });
  const events = await getEvents(api, key);
  const getLastEventTime = (type: string) => events.findLast((event) => event.type === type).at;
  return getLastEventTime('run.started') - getLastEventTime('message.received') - DEBOUNCE_MS;
}

export default async function runReactionSuite(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const [{ url: api }] = await Promise.all([
    bench.startSteerq({ redis, model, role: 'api' }),
    bench.startSteerq({ redis, model, role: 'worker' }),
  ]);
  const collectSamples = async (
    name: string,
    concurrency: number,
    count: number,
    probe: (key: string) => Promise<number>,
  ) => {
    const samples: number[] = [];
    await runClosedLoop(concurrency, bench.scaleCount(count / concurrency), async (clientIndex, index) => {
      await sleep(index === 0 ? clientIndex * 37 : 0);
      samples.push(await probe(`${name}-${clientIndex}-${index}`));
    });
    return samples;
  };
  const reportPercentiles = (metric: string, samples: number[], atMost?: number) => {
    bench.reportMetric(`${metric}, p50`, getMedian(samples), 'ms');
    bench.reportMetric(`${metric}, p99`, getPercentile(samples, 0.99), 'ms', { atMost });
  };

  await runClosedLoop(64, bench.scaleCount(30), (clientIndex) => executeStandardRun(api, `warm-${clientIndex}`));
  const fullLoad = await runClosedLoop(64, bench.scaleCount(30), (clientIndex) =>
    executeStandardRun(api, `full-${clientIndex}`),
  );
  bench.reportMetric('background load, a quarter of full', fullLoad.perSecond / 4, 'runs/s');
  const stopBackgroundLoad = startBackgroundLoad(api, fullLoad.perSecond / 4);
  const maxLatencyMs = Bench.peerSingleSessionP50Ms;
  reportPercentiles(
    "a tool batch's end → the steered model request",
    await collectSamples('steer', 2, 500, (key) => measureSteerDelay(api, key)),
    maxLatencyMs,
  );
  reportPercentiles(
    "an interrupt's 202 → the abort",
    await collectSamples('abort', 1, 500, (key) => measureAbortDelay(api, model, key)),
    maxLatencyMs,
  );
  reportPercentiles(
    "a debounced run's lateness, under that load",
    await collectSamples('busy', 20, 400, (key) => measureDebounceLag(api, key)),
    DEBOUNCE_MS / 20,
  );
  await stopBackgroundLoad();
  reportPercentiles(
    "a debounced run's lateness, when quiet",
    await collectSamples('quiet', 3, 102, (key) => measureDebounceLag(api, key)),
    DEBOUNCE_MS / 20,
  );
}
