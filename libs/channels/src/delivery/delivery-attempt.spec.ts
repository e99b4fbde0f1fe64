import { randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import { DelayedError, UnrecoverableError } from 'bullmq';
import { logger } from '#libs/common/logger';
import { DEFAULT_SETTINGS } from '#libs/session';
import { useEventStore } from '../../../../test/support/use-event-store.ts';
import { DeliveryError } from '../errors.js';
import { DeliveryAttempt } from './delivery-attempt.js';
import { getDeliveryJobs } from './delivery-jobs.js';

const store = useEventStore();
beforeAll(() => {
  logger.level = 'silent';
});

/** A session with one pending delivery of three parts. Each write consumes one entry of `writeErrors`. */
async function queueDelivery(...writeErrors: (Error | undefined)[]) {
  const session = store.eventStore.getSession(randomUUID());
  await session.executeCommand({
    type: 'receive',
    message: { id: 'a', text: '/status', via: 'webhook', route: { channel: 'webhook' } },
    policy: { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} },
  });
  const job = {
    data: getDeliveryJobs(session.key, session.state)[0].data,
    attemptsMade: 0,
    updateData: async (data) => void (job.data = data),
    moveToDelayed: jest.fn(),
  };
  const sentParts: number[] = [];
  const createPartSenders = () =>
    [0, 1, 2].map((index) => async () => {
      const error = writeErrors.shift();
      if (error) throw error;
      sentParts.push(index);
    });
  const attemptDelivery = ({ giveUpAfterMs = 0, signal = new AbortController().signal } = {}) =>
    new DeliveryAttempt(job, session, { name: 'webhook', createPartSenders }, giveUpAfterMs).processJob(signal);
  return { job, sentParts, attemptDelivery, getOutbox: () => session.state.outbox };
}

test('sends each part once, even if its job runs twice', async () => {
  const { sentParts, attemptDelivery, getOutbox } = await queueDelivery();
  await attemptDelivery();
  await attemptDelivery();
  expect(sentParts).toEqual([0, 1, 2]);
  expect(getOutbox()).toMatchObject({ pending: [], failed: [] });
});

test('an error after progress delays the job without failing it, and the next attempt resumes', async () => {
  const { job, sentParts, attemptDelivery, getOutbox } = await queueDelivery(undefined, new DeliveryError('502'));
  job.attemptsMade = 10;
  await expect(attemptDelivery()).rejects.toThrow(DelayedError);
  expect(job.moveToDelayed).toHaveBeenCalledTimes(1);
  expect(getOutbox().pending).toMatchObject([{ partsSent: 1 }]);

  await attemptDelivery();
  expect(sentParts).toEqual([0, 1, 2]);
});

test.each([
  [1, 0, DeliveryError, 0],
  [2, 60_000, DeliveryError, 0],
  [2, 0, UnrecoverableError, 1],
])(
  'a transient error after %i attempts, with giveUpAfterMs %i, throws %p',
  async (attemptsMade, giveUpAfterMs, errorClass, failedCount) => {
    const { job, attemptDelivery, getOutbox } = await queueDelivery(new DeliveryError('502'));
    job.attemptsMade = attemptsMade;
    await expect(attemptDelivery({ giveUpAfterMs })).rejects.toThrow(errorClass);
    expect(getOutbox().failed).toHaveLength(failedCount);
  },
);

test('a permanent error fails the delivery at once, and a manual retry of its job sends it', async () => {
  const { sentParts, attemptDelivery, getOutbox } = await queueDelivery(
    new DeliveryError('403', { isPermanent: true }),
  );
  await expect(attemptDelivery({ giveUpAfterMs: 60_000 })).rejects.toThrow(UnrecoverableError);
  expect(getOutbox().failed).toMatchObject([{ failure: { reason: '403' } }]);

  await attemptDelivery();
  expect(sentParts).toEqual([0, 1, 2]);
  expect(getOutbox()).toMatchObject({ pending: [], failed: [] });
});

test("an unexpected error's message is not stored", async () => {
  const { job, attemptDelivery, getOutbox } = await queueDelivery(new Error('token=secret'));
  job.attemptsMade = 2;
  await expect(attemptDelivery()).rejects.toThrow(UnrecoverableError);
  expect(getOutbox().failed[0].failure.reason).toBe("An internal error. The server's log has it.");
});

test('an aborted attempt sends nothing, and leaves the delivery pending', async () => {
  const { job, sentParts, attemptDelivery, getOutbox } = await queueDelivery();
  job.attemptsMade = 10;
  await expect(attemptDelivery({ signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' });
  expect([sentParts, getOutbox().pending.length]).toEqual([[], 1]);
});
