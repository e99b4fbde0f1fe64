import { Queue, Worker } from 'bullmq';
import { Config, Timings } from '#libs/config';
import { SchedulerModule, SchedulerRepository } from '#libs/scheduler';
import { DeliveryScheduler } from '../../libs/channels/src/delivery/delivery-scheduler.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

test("another tenant's delivery takes a full outlet's next slot, and a removed job's slot is not lost", async () => {
  await using resources = new AsyncDisposableStack();
  const server = resources.adopt(await RedisServer.start(), (redis) => redis.stop());
  const { app, redis } = resources.use(await openEventStore(server.url, { imports: [SchedulerModule] }));
  const options = { connection: redis.jobs };
  const queue = resources.adopt(new Queue('deliveries', options), (each) => each.close());
  const repository = app.get(SchedulerRepository);
  const scheduler = resources.use(
    new DeliveryScheduler(queue, 1, { repository, config: app.get(Config), timings: app.get(Timings) }),
  );

  const deliveries = [];
  async function processJob(job) {
    using _slot = await scheduler.acquireSlot(job);
    await new Promise((complete) => deliveries.push({ id: job.id, complete }));
  }
  resources.adopt(new Worker('deliveries', processJob, { ...options, concurrency: 10 }), (worker) =>
    worker.close(true),
  );
  const addJob = (tenant, index) => queue.add('reply', { tenant }, { jobId: tenant + index, timestamp: index + 1 });
  const completeDelivery = async (index) => (await waitUntil(() => deliveries[index])).complete();
  const waitUntilQueued = (count) =>
    waitUntil(async () => (await server.call('ZCARD', 'steerq:{scheduler:deliveries}:members')) === count);

  for (let index = 0; index < 5; index++) await addJob('large', index);
  await waitUntilQueued(4);
  await completeDelivery(0);
  await waitUntil(() => deliveries[1]);
  await addJob('small', 0);
  await waitUntilQueued(4);
  expect(await queue.getDelayedCount()).toBe(4);
  await queue.remove('large2');

  for (let index = 1; index < 5; index++) await completeDelivery(index);
  expect(deliveries.map(({ id }) => id)).toEqual(['large0', 'large1', 'small0', 'large3', 'large4']);
});
