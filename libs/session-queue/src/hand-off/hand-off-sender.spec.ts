import { Timings } from '#libs/config';
import { HandOffSender } from './hand-off-sender.js';

const SESSION_KEYS = Array.from({ length: 3000 }, (_, index) => `chat:${index}`);

/** The worker that each session is handed to. */
function selectWorkers(...announcements) {
  const channels = [];
  const pubSub = {
    subscribeToChannel(_channel, listener) {
      for (const fields of announcements)
        listener(JSON.stringify({ hasCapacity: true, isSaturated: false, ...fields }));
    },
    publishMessage: (channel) => Promise.resolve(channels.push(/worker:(.*)\}/.exec(channel)[1])),
  };
  const sender = new HandOffSender(pubSub, new Timings(1000));
  sender.subscribeToWorkers();
  for (const session of SESSION_KEYS) void sender.sendHandOff({ session, jobId: 'job' });
  return channels;
}

const WORKERS = ['0a1b2c3d-0001', '0a1b2c3d-0002', '9f8e7d6c-5b4a'].map((workerId) => ({ workerId }));

test('spreads sessions evenly, and moves only those of a worker that leaves', () => {
  const before = selectWorkers(...WORKERS);
  const after = selectWorkers(...WORKERS.toReversed(), { ...WORKERS[0], hasCapacity: false });

  for (const { workerId } of WORKERS)
    expect(before.filter((id) => id === workerId).length / 3000).toBeCloseTo(1 / 3, 1);
  expect(after.filter((id, index) => id !== before[index])).toHaveLength(
    before.filter((id) => id === WORKERS[0].workerId).length,
  );
});

test('selects a saturated worker only if all are', () => {
  const saturated = { ...WORKERS[0], isSaturated: true };
  expect(new Set(selectWorkers(saturated, WORKERS[1]))).toEqual(new Set([WORKERS[1].workerId]));
  expect(selectWorkers(saturated)).toHaveLength(SESSION_KEYS.length);
});
