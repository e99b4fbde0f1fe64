// Several workers' schedulers on one real Redis, with work that the test ends.
import { randomUUID } from 'node:crypto';
import { Timings } from '#libs/config';
import { SchedulerModule, SchedulerRepository, TenantScheduler } from '#libs/scheduler';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const timings = new Timings(0.2);

let server, stores, name, grants, schedulers;
beforeAll(async () => {
  server = await RedisServer.start();
  stores = await Promise.all([0, 1].map(() => openEventStore(server.url, { timings, imports: [SchedulerModule] })));
});
afterAll(async () => {
  await Promise.all(stores.map((store) => store.close()));
  await server.stop();
});
beforeEach(() => ([name, grants, schedulers] = [randomUUID(), [], []]));
afterEach(() => schedulers.forEach((scheduler) => scheduler[Symbol.dispose]()));

async function recordGrant(id, slot) {
  grants.push({ id, slot });
  return true;
}

function startScheduler(capacity, onGrant = recordGrant) {
  const repository = stores[schedulers.length].app.get(SchedulerRepository);
  const scheduler = new TenantScheduler({ name, capacity, onGrant }, repository, timings);
  schedulers.push(scheduler);
  scheduler.startPolling();
  return scheduler;
}

/** Each id is the tenant's name and an index. */
const enqueueEntries = (scheduler, tenant, count, fields) =>
  Promise.all(
    Array.from({ length: count }, (_, index) =>
      scheduler.enqueueEntry({ id: tenant + index, tenant, priority: index + 1, step: 1, ...fields }),
    ),
  );

const waitForGrant = (index) => waitUntil(() => grants[index]);
const getGrantedIds = () => grants.map(({ id }) => id);

/** Ends each granted entry's work in turn, until `count` have been granted. */
async function releaseUntilGranted(count) {
  for (let index = 0; index < count - 1; index++) (await waitForGrant(index)).slot.dispose();
  await waitForGrant(count - 1);
}

test('a tenant that is alone gets every slot, in order of priority', async () => {
  await enqueueEntries(startScheduler(3), 'a', 5);
  expect(getGrantedIds()).toEqual(['a0', 'a1', 'a2']);
});

test('a tenant that arrives during a backlog gets the next slot, and then tenants alternate', async () => {
  const scheduler = startScheduler(1);
  await enqueueEntries(scheduler, 'a', 100);
  await releaseUntilGranted(3);
  await enqueueEntries(scheduler, 'b', 3);
  await releaseUntilGranted(9);

  expect(getGrantedIds()).toEqual(['a0', 'a1', 'a2', 'b0', 'a3', 'b1', 'a4', 'b2', 'a5']);
});

test('a tenant that keeps one entry waiting gets no more than its share', async () => {
  const scheduler = startScheduler(1);
  await enqueueEntries(scheduler, 'z', 100);
  for (let index = 0; index < 10; index++) {
    await enqueueEntries(scheduler, 'b', 1);
    await releaseUntilGranted(index + 2);
  }
  expect(getGrantedIds().filter((id) => id !== 'b0')).toEqual(['z0', 'z1', 'z2', 'z3', 'z4']);
});

test("a waiting entry that gets another tenant counts against that tenant's concurrency", async () => {
  const scheduler = startScheduler(3);
  await enqueueEntries(scheduler, 'a', 2, { concurrency: 1 });
  await enqueueEntries(scheduler, 'b', 1, { concurrency: 1 });
  await scheduler.enqueueEntry({ id: 'a1', tenant: 'b', priority: 1, step: 1, concurrency: 1 });
  grants[1].slot.dispose();
  expect((await waitForGrant(2)).id).toBe('a1');
});

test('weights set the shares', async () => {
  const scheduler = startScheduler(40);
  await Promise.all([enqueueEntries(scheduler, 'a', 100, { step: 1 / 3 }), enqueueEntries(scheduler, 'b', 100)]);
  expect(getGrantedIds().filter((id) => id.startsWith('a'))).toHaveLength(30);
});

test('names that resemble each other or the separators stay apart', async () => {
  const tenants = ['1', '1:', '1:0', '10', 'é', '{a}'];
  const scheduler = startScheduler(tenants.length);
  await Promise.all(tenants.map((tenant) => enqueueEntries(scheduler, tenant, 2)));
  expect(new Set(getGrantedIds())).toEqual(new Set(tenants.map((tenant) => `${tenant}0`)));
});

test("another worker takes a full worker's entries, and the emptied queue leaves no key", async () => {
  const fullScheduler = startScheduler(0);
  startScheduler(2);
  await enqueueEntries(fullScheduler, 'a', 2);
  await waitForGrant(1);

  const getKeys = () => server.call('KEYS', `*${name}*`);
  await waitUntil(async () => (await getKeys()).length === 1);
  expect(await getKeys()).toEqual([expect.stringMatching(/:workers$/)]);
});

test('an entry that is not acknowledged returns', async () => {
  const scheduler = startScheduler(2, async (id, slot) => grants.push({ id, slot }) > 1);
  await enqueueEntries(scheduler, 'a', 1);
  expect((await waitForGrant(1)).id).toBe('a0');
});

test('reserved slots are not granted', async () => {
  const scheduler = startScheduler(3);
  scheduler.reserveSlots(2);
  await enqueueEntries(scheduler, 'a', 5);
  expect([getGrantedIds(), scheduler.freeCapacity]).toEqual([['a0'], 2]);

  scheduler.reserveSlots(0);
  expect((await waitForGrant(2)).id).toBe('a2');
});

describe('a concurrency', () => {
  const limit = { concurrency: 2 };

  test('holds over all workers, and holds up no other tenant', async () => {
    const [first, second] = [startScheduler(1), startScheduler(10)];
    await enqueueEntries(first, 'a', 5, limit);
    await enqueueEntries(second, 'b', 1);
    expect([getGrantedIds().toSorted(), second.canStartNow]).toEqual([['a0', 'a1', 'b0'], true]);

    grants[0].slot.dispose();
    expect((await waitForGrant(3)).id).toBe('a2');
  });

  test("gets a dead worker's slots back", async () => {
    const first = startScheduler(2);
    await enqueueEntries(first, 'a', 4, limit);
    await waitUntil(async () => (await server.call('EXISTS', `steerq:{scheduler:${name}}:dequeued`)) === 0);
    first[Symbol.dispose]();
    startScheduler(10);

    await waitForGrant(3);
    expect(getGrantedIds()).toEqual(['a0', 'a1', 'a2', 'a3']);
  });

  test('holds after Redis has lost the counts', async () => {
    const scheduler = startScheduler(10);
    await enqueueEntries(scheduler, 'a', 2, limit);
    await server.call('FLUSHALL');
    await scheduler.enqueueEntry({ id: 'late', tenant: 'a', priority: 1, step: 1, ...limit });
    expect(getGrantedIds()).toEqual(['a0', 'a1']);

    grants[0].slot.dispose();
    expect((await waitForGrant(2)).id).toBe('late');
  });
});
