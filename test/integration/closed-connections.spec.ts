// An embedding application outlives steerq's Redis connections, so no retry loop may outlive them.
import { startApp } from '#apps/server';
import { AgentRegistry } from '#libs/agent';
import { runPeriodically } from '#libs/common';
import { configSchema } from '#libs/config';
import { EventStore } from '#libs/event-store';
import { REDIS_RETRY_DELAY_MS } from '#libs/redis';
import { PubSubService } from '../../libs/event-store/src/pub-sub/pub-sub.service.ts';
import { ModelGateRepository } from '../../libs/runner/src/model-gate/model-gate.repository.ts';
import { ModelGate } from '../../libs/runner/src/model-gate/model-gate.ts';
import { POLICY } from '../../libs/session/src/testing/simulation.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { TcpProxy } from '../support/tcp-proxy.ts';

/** Returns a function that reads the number of calls. */
function countCalls(target, methodName) {
  let callCount = 0;
  const method = target[methodName].bind(target);
  target[methodName] = (...args) => ++callCount && method(...args);
  return () => callCount;
}

test('a model gate and a subscription do not retry on closed connections', async () => {
  await using resources = new AsyncDisposableStack();
  const server = resources.adopt(await RedisServer.start(), (redisServer) => redisServer.stop());
  const { app, redis, close } = await openEventStore(server.url);
  const pubSub = app.get(PubSubService);
  const repository = new ModelGateRepository(redis);
  const counters = [countCalls(repository, 'sendReport'), countCalls(redis.subscriber, 'ssubscribe')];
  const host = { workerId: 'worker', leaseMs: 1000, scheduler: { freeCapacity: 1, isDraining: false } };
  await close();

  new ModelGate({ id: 'model', name: 'model', limits: {} }, repository, host).pauseRequests(1);
  void pubSub.subscribeToChannel('channel', () => {});
  let periodCount = 0;
  const { signal } = resources.adopt(new AbortController(), (controller) => controller.abort());
  void runPeriodically(REDIS_RETRY_DELAY_MS, signal, async () => periodCount++);
  await waitUntil(() => periodCount >= 3);

  expect(counters.map((getCallCount) => getCallCount())).toEqual([1, 1]);
});

test("a worker shuts down and closes its agents while a claim and BullMQ's commands get no reply", async () => {
  await using resources = new AsyncDisposableStack();
  const server = resources.adopt(await RedisServer.start(), (redisServer) => redisServer.stop());
  const proxy = resources.adopt(await TcpProxy.start(server.port), (tcpProxy) => tcpProxy.stop());
  const config = configSchema.parse({ worker: { shutdownGraceMs: 1 } });
  const appResources = resources.use(new AsyncDisposableStack());
  const app = await startApp({ role: 'worker', config, redisUrl: `redis://127.0.0.1:${proxy.port}` }, appResources);
  const getCloseCount = countCalls(app.get(AgentRegistry), 'onApplicationShutdown');
  const eventStore = app.get(EventStore);
  // The commit makes a run due, which the worker claims instead of adding a job.
  eventStore.onCommit(() => proxy.dropTraffic());
  const message = { id: 'A', text: 'A' };
  await eventStore.getSession('session').executeCommand({ type: 'receive', message, policy: POLICY });

  await appResources.disposeAsync();

  expect(getCloseCount()).toBe(1);
});
