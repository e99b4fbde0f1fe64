// A large backlog on an API process and two workers, whose model runs in this process.
import { ModelServer, waitUntil, type ModelRequest, type SteerqProcess } from '../support/index.ts';
import type { Bench } from './bench.ts';
import { postMessage } from './http.ts';
import { runClosedLoop } from './measure.ts';

const WORKER_COUNT = 2;
const CLIENT_COUNT = 100;

export interface BacklogService {
  postMessages(count: number): Promise<unknown>;
  /** Kills each worker in turn, and starts another. */
  restartWorkers(): Promise<void>;
  /** Resolves to how many were `answered`, once the current workers have settled `count` messages. */
  waitUntilSettled(count: number): Promise<number>;
}

export async function startBacklogService(
  bench: Bench,
  onRequest: (request: ModelRequest) => void,
  limits?: object,
): Promise<BacklogService> {
  const [redis, model] = await Promise.all([bench.startRedis(), new ModelServer().start()]);
  bench.onStop(() => model.stop());
  model.handler = onRequest;
  const config = { model: { baseUrl: model.baseUrl, name: 'bench', limits } };
  const startWorker = () => bench.startSteerq({ redis, config, role: 'worker' });
  const { url } = await bench.startSteerq({ redis, config, role: 'api' });
  const workers = await Promise.all(Array.from({ length: WORKER_COUNT }, startWorker));

  return {
    postMessages: (count) =>
      runClosedLoop(CLIENT_COUNT, count / CLIENT_COUNT, (client, index) =>
        postMessage(url, `${client}-${index}`, { text: 'Hello' }),
      ),
    async restartWorkers() {
      for (const [index, worker] of workers.entries()) workers[index] = await worker.kill().then(startWorker);
    },
    async waitUntilSettled(count) {
      await waitUntil(async () => (await countSettled(workers, '\\w+')) >= count, { timeoutMs: 300_000 });
      return countSettled(workers, 'answered');
    },
  };
}

async function countSettled(workers: SteerqProcess[], statusPattern: string): Promise<number> {
  const metrics = await Promise.all(workers.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()));
  const samples = metrics
    .join('')
    .matchAll(new RegExp(`^steerq_messages_settled_total{status="${statusPattern}"} (\\d+)`, 'gm'));
  return samples.reduce((sum, [, value]) => sum + Number(value), 0);
}
