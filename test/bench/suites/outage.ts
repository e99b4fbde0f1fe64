// A provider returns 503 for ten minutes while 10,000 sessions wait, and every worker is killed meanwhile.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../support/index.ts';
import { startBacklogService } from '../backlog.ts';
import type { Bench } from '../bench.ts';
import { getMonotonicMs } from '../measure.ts';

/** The requests of this time are not counted: the breaker opens in it. */
const OPENING_MS = 5000;
const RATE_WINDOW_MS = 5000;

export default async function runOutageSuite(bench: Bench): Promise<void> {
  const messageCount = bench.scaleCount(10_000);
  const outageMs = bench.scaleCount(600_000);
  const failureTimes: number[] = [];
  let [answerCount, firstAnswerAt, isDown] = [0, 0, true];
  const service = await startBacklogService(bench, (request) => {
    if (isDown) {
      failureTimes.push(getMonotonicMs());
      return request.sendError(503);
    }
    if (answerCount++ === 0) firstAnswerAt = getMonotonicMs();
    request.sendReply('Done');
  });

  const startedAt = getMonotonicMs();
  await service.postMessages(messageCount);
  await sleep(Math.max(0, startedAt + outageMs / 2 - getMonotonicMs()));
  await service.restartWorkers();
  await sleep(Math.max(0, startedAt + outageMs - getMonotonicMs()));
  isDown = false;
  const recoveredAt = getMonotonicMs();
  await waitUntil(() => answerCount >= messageCount, { timeoutMs: 400_000 });
  const drainedAt = getMonotonicMs();

  const probeTimes = failureTimes.filter((at) => at > startedAt + OPENING_MS);
  const countInWindow = (from: number) => probeTimes.filter((at) => at >= from && at < from + RATE_WINDOW_MS).length;
  const peakRate = Math.max(0, ...probeTimes.map(countInWindow)) / (RATE_WINDOW_MS / 1000);
  bench.reportMetric('messages answered', await service.waitUntilSettled(messageCount), '', { atLeast: messageCount });
  bench.reportMetric('requests until the breaker is open', failureTimes.length - probeTimes.length, '');
  bench.reportMetric('requests while it is open, at the peak', peakRate, '/s', { atMost: 2 });
  bench.reportMetric('recovery → the first answer', firstAnswerAt - recoveredAt, 'ms', { atMost: 10_000 });
  bench.reportMetric('recovery → the last answer', drainedAt - recoveredAt, 'ms');
}
