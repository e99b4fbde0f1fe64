import { createRunningSession } from '../testing/simulation.js';

const HOUR_MS = 3_600_000;
const chat = { via: 'telegram', route: { channel: 'telegram', chat: '1' } };

const delayRun = (session, request) =>
  session.applyStep({ type: 'delay', reason: 'model-unavailable', attemptCount: 1, timeoutMs: HOUR_MS, ...request });
const getTypes = (events) => events.map(({ type }) => type);
const dequeueRun = (session) =>
  session.applyCommand({ type: 'claim', owner: 'dequeuer', runId: 'unused', isDequeued: true });
const getNotices = (session) => session.log.filter(({ type }) => type === 'delivery.queued').map(({ text }) => text);

function resumeWhenDue(session) {
  session.now = session.state.run.delay.until;
  return session.claimRun();
}

it('resumes at its time and not before, with the steering that arrived meanwhile', () => {
  const session = createRunningSession();
  delayRun(session);
  session.postMessage('B');

  expect([session.claimRun(), dequeueRun(session)]).toEqual([[], []]);
  expect(getTypes(resumeWhenDue(session))).toEqual(['run.resumed', 'messages.steered']);
});

it('waits for a tool list without an immediate notice, and fails with its own code', () => {
  const session = createRunningSession(chat);
  const request = { reason: 'tools-unavailable', timeoutMs: 1000 };
  delayRun(session, request);
  expect(getNotices(session)).toEqual([]);

  resumeWhenDue(session);
  expect(delayRun(session, request).find(({ type }) => type === 'run.ended').code).toBe('tools-unavailable');
});

it('resumes early only if it is queued', () => {
  const session = createRunningSession();
  delayRun(session, { isQueued: true });

  expect(dequeueRun(session)).toMatchObject([{ type: 'run.resumed', cause: 'delay' }]);
  expect(dequeueRun(session)).toEqual([]);
});

it('fails at its timeout, which does not count as time spent', () => {
  const session = createRunningSession();
  const startedAt = session.now;
  while (getTypes(delayRun(session)).includes('run.delayed')) {
    resumeWhenDue(session);
    expect(session.state.run.timeSpent.ms).toBe(0);
  }

  expect(session.now - startedAt).toBe(HOUR_MS);
  expect(session.log.at(-2)).toMatchObject({ status: 'failed', code: 'model-unavailable' });
});

it('keeps its timeout during a wait for its turn, and fails only after another failed attempt', () => {
  const session = createRunningSession();
  const [{ expiresAt }] = delayRun(session);
  session.now += 2 * HOUR_MS;
  session.claimRun();

  const [event] = delayRun(session, { isQueued: true, timeoutMs: undefined });
  expect(event).toMatchObject({ type: 'run.delayed', expiresAt });
  expect(event.until).toBeGreaterThan(session.now);
  resumeWhenDue(session);
  expect(delayRun(session, { attemptCount: 2 }).at(-1)).toMatchObject({ outcome: 'failed', code: 'model-unavailable' });
});

it('starts its timeout again after a wait for its turn with no failed attempt', () => {
  const session = createRunningSession();
  delayRun(session);
  resumeWhenDue(session);
  delayRun(session, { isQueued: true, attemptCount: 0, timeoutMs: undefined });
  session.now += 2 * HOUR_MS;
  session.claimRun();

  expect(delayRun(session)[0]).toMatchObject({ type: 'run.delayed', expiresAt: session.now + HOUR_MS });
});

it('tells a chat once, and of a rate limit only when it lasts', () => {
  const session = createRunningSession(chat);
  const rateLimit = { reason: 'rate-limit', isQueued: true };
  delayRun(session, rateLimit);
  expect(getNotices(session)).toEqual([]);

  for (const request of [rateLimit, {}]) {
    resumeWhenDue(session);
    delayRun(session, request);
  }
  expect(getNotices(session)).toEqual([expect.stringContaining('at its rate limit')]);
});
