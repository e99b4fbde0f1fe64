// 10,000 messages against a provider that allows 500 requests at once, with and without `model.limits`.
import { setTimeout as sleep } from 'node:timers/promises';
import { startBacklogService } from '../backlog.ts';
import type { Bench } from '../bench.ts';
import { getMonotonicMs } from '../measure.ts';

const LATENCY_MS = 2000;
const TIMEOUT_MS = 300_000;

async function runCase(bench: Bench, name: string, isConfigured: boolean): Promise<void> {
  const [messageCount, concurrency] = [bench.scaleCount(10_000), bench.scaleCount(500)];
  let [activeCount, refusedCount, answerCount] = [0, 0, 0];
  const lastAnswer = Promise.withResolvers<number>();
  const service = await startBacklogService(
    bench,
    (request) => {
      if (activeCount === concurrency) {
        refusedCount++;
        return request.sendError(429);
      }
      activeCount++;
      setTimeout(() => {
        activeCount--;
        request.sendReply('Done');
        if (++answerCount === messageCount) lastAnswer.resolve(getMonotonicMs());
      }, LATENCY_MS);
    },
    isConfigured ? { concurrency } : undefined,
  );

  const startedAt = getMonotonicMs();
  await service.postMessages(messageCount);
  const durationMs =
    (await Promise.race([lastAnswer.promise, sleep(TIMEOUT_MS, Infinity, { ref: false })])) - startedAt;

  const minDurationMs = (messageCount / concurrency) * LATENCY_MS;
  bench.reportMetric(`${name}: messages answered`, await service.waitUntilSettled(messageCount), '', {
    atLeast: messageCount,
  });
  bench.reportMetric(`${name}: time ÷ the least possible ${minDurationMs / 1000} s`, durationMs / minDurationMs, '×', {
    atMost: 1.25,
  });
  bench.reportMetric(`${name}: refused requests`, refusedCount, '', { atMost: isConfigured ? 0 : messageCount - 1 });
  await bench.stopAll();
}

export default async function runRateLimitsSuite(bench: Bench): Promise<void> {
  await runCase(bench, 'learned limit', false);
  await runCase(bench, 'configured limit', true);
}
