// Export, import and erasure. An erasure also searches the delivery jobs that other sessions have left.
import assert from 'node:assert/strict';
import { Client } from 'steerq/client';
import type { Bench } from '../bench.ts';
import { executeStandardRun, postMessage } from '../http.ts';
import { createRange, measureDurationMs, runClosedLoop } from '../measure.ts';

const SAMPLE_COUNT = 7;
const CONCURRENCY = 50;
const WEBHOOK = { url: 'http://127.0.0.1/unused', secret: `whsec_${'A'.repeat(32)}` };

export default async function runRetentionSuite(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  // No process has the channels role, so deliveries stay queued.
  const options = { redis, model, config: { channels: { webhook: WEBHOOK } } };
  const [{ url }] = await Promise.all([
    bench.startSteerq({ ...options, role: 'api' }),
    bench.startSteerq({ ...options, role: 'worker' }),
  ]);
  const client = new Client({ url });

  async function measureCopies(metric: string, operation: (key: string) => Promise<unknown>): Promise<void> {
    const durations = [];
    for (const index of createRange(SAMPLE_COUNT))
      durations.push(await measureDurationMs(() => operation(`copy-${index}`)));
    bench.reportSamples(metric, durations, 'ms');
  }
  const eraseSession = async (key: string) => assert.ok(await client.session(key).erase());

  const runCount = bench.scaleCount(300);
  await runClosedLoop(1, runCount, () => executeStandardRun(url, 'original'));
  const file = await client.session('original').export();
  const importSession = (key: string) => client.session(key).import(file);
  await measureCopies(`importing ${runCount} runs`, importSession);
  await measureCopies(`exporting ${runCount} runs`, async (key) => assert.ok(await client.session(key).export()));
  await measureCopies(`erasing ${runCount} runs`, eraseSession);

  const messagesPerClient = bench.scaleCount(200);
  await runClosedLoop(CONCURRENCY, messagesPerClient, (clientIndex, index) =>
    postMessage(url, `unsent-${clientIndex}-${index}`, { text: '/status', route: { channel: 'webhook' } }),
  );
  for (const index of createRange(SAMPLE_COUNT)) await importSession(`copy-${index}`);
  await measureCopies(
    `erasing ${runCount} runs, beside ${CONCURRENCY * messagesPerClient} delivery jobs`,
    eraseSession,
  );
}
