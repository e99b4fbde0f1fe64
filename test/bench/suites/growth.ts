// Redis usage per message, in a small case and in a large one.
import type { Bench } from '../bench.ts';
import { postAndWait, requestJson, executeStandardRun, postMessage } from '../http.ts';
import { runClosedLoop, getMedian, createRange } from '../measure.ts';
import { getRedisInfo } from '../redis-info.ts';

const UNITS = { CPU: 'µs', commands: '', bytes: '' };

export default async function runGrowthSuite(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const [first, second] = await Promise.all(
    (['api', 'api', 'worker'] as const).map((role) => bench.startSteerq({ redis, model, role })),
  );
  const apis = [first.url, second.url];
  const [api] = apis;

  const getRedisUsage = async () => {
    const info = await getRedisInfo(redis);
    return {
      CPU: (info.used_cpu_sys + info.used_cpu_user) * 1e6,
      commands: info.total_commands_processed,
      bytes: info.total_net_input_bytes + info.total_net_output_bytes,
    };
  };
  type Case = (round: number) => Promise<unknown>;
  /** Runs `cases` alternately for three rounds, and returns each one's median usage per message. */
  async function measureCases(messageCount: number, cases: Case[]): Promise<Record<string, number>[]> {
    const samples = cases.map(() => []);
    for (const round of createRange(3)) {
      for (const [index, runCase] of cases.entries()) {
        const before = await getRedisUsage();
        await runCase(round);
        samples[index].push([before, await getRedisUsage()]);
      }
    }
    const getCost = (rounds, metric: string) =>
      getMedian(rounds.map(([a, b]) => (b[metric] - a[metric]) / messageCount));
    return samples.map((rounds) =>
      Object.fromEntries(Object.keys(UNITS).map((metric) => [metric, getCost(rounds, metric)])),
    );
  }
  function reportRatios(name: string, [small, large]: Record<string, number>[]): void {
    for (const [metric, unit] of Object.entries(UNITS)) {
      bench.reportMetric(`${name}: ${metric} per message, small case`, small[metric], unit);
      bench.reportMetric(`${name}: ${metric}, large ÷ small`, large[metric] / small[metric], '×', { atMost: 1.2 });
    }
  }
  const compareCases = async (name: string, messageCount: number, cases: Case[]) =>
    reportRatios(name, await measureCases(messageCount, cases));

  const runs = bench.scaleCount(100);
  const executeRuns = (key: string, count: number) => runClosedLoop(1, count, () => executeStandardRun(api, key));
  await Promise.all([
    executeRuns('long', 10 * runs),
    ...createRange(3).map((round) => executeRuns(`short-${round}`, runs)),
  ]);
  await compareCases('10× the events', runs, [
    (round) => executeRuns(`short-${round}`, runs),
    () => executeRuns('long', runs),
  ]);

  async function enqueueAndDrain(key: string, count: number) {
    await postMessage(api, key, { text: '/queue followup debounce:0' });
    await postMessage(api, key, { text: `[hang ${key}]` });
    await requestJson(`${model}/timestamps/opened-${key}`);
    await runClosedLoop(1, count, (_, index) => postMessage(api, key, { id: `m${index}`, text: 'afterwards' }));
    await postAndWait(api, key, { text: 'go on', mode: 'interrupt' });
    await requestJson(`${api}/v1/sessions/${key}/messages/m${count - 1}?wait=true`);
  }
  const smallQueueSize = bench.scaleCount(50);
  await compareCases('10× the waiting messages', 10 * smallQueueSize, [
    (round) => runClosedLoop(1, 10, (_, index) => enqueueAndDrain(`few-${round}-${index}`, smallQueueSize)),
    (round) => enqueueAndDrain(`many-${round}`, 10 * smallQueueSize),
  ]);

  const messagesPerSender = bench.scaleCount(10);
  const sendConcurrently = (key: string, senders: number) =>
    runClosedLoop(senders, (64 * messagesPerSender) / senders, (clientIndex, index) =>
      executeStandardRun(apis[(clientIndex + index) % 2], key, { text: 'me too', sender: { id: `u${clientIndex}` } }),
    );
  await compareCases('64 senders through two replicas', 64 * messagesPerSender, [
    (round) => sendConcurrently(`alone-${round}`, 1),
    (round) => sendConcurrently(`crowd-${round}`, 64),
  ]);

  const runsPerClient = bench.scaleCount(20);
  const spreadRuns = (name: string, sessionsPerClient: number) =>
    runClosedLoop(64, runsPerClient, (client, index) =>
      executeStandardRun(api, `${name}-${client}-${index % sessionsPerClient}`),
    );
  await compareCases('10× the sessions', 64 * runsPerClient, [
    (round) => spreadRuns(`reused-${round}`, 1),
    (round) => spreadRuns(`spread-${round}`, 10),
  ]);

  const oneWorker = await measureCases(64 * runsPerClient, [(round) => spreadRuns(`one-worker-${round}`, 1)]);
  await Promise.all(createRange(9).map(() => bench.startSteerq({ redis, model, role: 'worker' })));
  await spreadRuns('warm', 1);
  const tenWorkers = await measureCases(64 * runsPerClient, [(round) => spreadRuns(`ten-workers-${round}`, 1)]);
  reportRatios('10× the workers', [...oneWorker, ...tenWorkers]);
}
