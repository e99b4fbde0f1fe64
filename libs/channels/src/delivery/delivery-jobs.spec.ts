import { INITIAL_STATE, type Delivery, type SessionState } from '#libs/session';
import { getDeliveryId, getDeliveryJobs } from './delivery-jobs.js';

const createDelivery = (seq: number, chat = '1'): Delivery => ({
  via: 'telegram',
  route: { channel: 'telegram', chat },
  kind: 'reply',
  text: 'Private text',
  messageIds: [],
  seq,
  at: 1000,
  since: 1000,
  partsSent: 0,
});

const getTypingJobs = (owner: string | undefined, via: string | undefined) =>
  getDeliveryJobs('key', { ...INITIAL_STATE, run: { owner, via, route: { channel: 'telegram' } } } as SessionState);

test("only each address's oldest pending delivery has a job, which contains no message text", () => {
  const pending = [createDelivery(1), createDelivery(2), createDelivery(3, '2')];
  const outbox = { pending, failed: [createDelivery(0, '3')], addresses: [] };
  const jobs = getDeliveryJobs('key', { ...INITIAL_STATE, outbox }).toSorted((a, b) => a.data.seq - b.data.seq);
  expect(jobs).toEqual(
    [pending[0], pending[2]].map((delivery) => ({
      id: getDeliveryId('key', delivery),
      name: 'reply',
      data: { session: 'key', tenant: 'default', via: 'telegram', route: delivery.route, seq: delivery.seq },
    })),
  );
});

test("a delivery's id is stable, because receivers deduplicate by it", () => {
  const delivery = createDelivery(1);
  expect(getDeliveryId('key', delivery)).toBe('msg_alrtGIuoyTVF46eCegMm19IMI1U');
  expect(getDeliveryId('key', { ...delivery, since: 2000, partsSent: 1 })).toBe(getDeliveryId('key', delivery));
  expect(getDeliveryId('key', { ...delivery, at: 2000 })).not.toBe(getDeliveryId('key', delivery));
});

test("each owner of a chat's run has its own typing job", () => {
  const jobs = [...getTypingJobs('owner1', 'telegram'), ...getTypingJobs('owner2', 'telegram')];
  expect(jobs.map(({ name, data }) => [name, data.owner])).toEqual([
    ['typing', 'owner1'],
    ['typing', 'owner2'],
  ]);
  expect(jobs[0].id).not.toBe(jobs[1].id);
});

test.each([
  [undefined, 'telegram'],
  ['owner1', undefined],
  ['owner1', 'webhook.shop'],
])('a run with owner %s and outlet %s has no typing job', (owner, via) => {
  expect(getTypingJobs(owner, via)).toEqual([]);
});
