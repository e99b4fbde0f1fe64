import { DEFAULT_SETTINGS, FencedError } from '#libs/session';
import { useEventStore } from '../support/use-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const opened = useEventStore();

const postMessage = (session, text) => session.executeCommand({ type: 'receive', message: { id: text, text }, policy });

async function createRunningSession(key) {
  const session = opened.eventStore.getSession(key);
  await postMessage(session, 'A');
  await session.executeCommand({ type: 'claim', owner: 'first', runId: 'run' });
  return { session, thread: opened.history.openThread(session, 'first') };
}

test('a reader gets only the parts that it lacks, or all of a thread that was replaced', async () => {
  const { thread } = await createRunningSession('parts');
  const one = await thread.writePart('one\n1');
  await thread.writePart('lost answer', one);
  const two = await thread.writePart('two', one);

  expect(await thread.readParts()).toEqual({ isContinuation: false, parts: ['one\n1', 'two'], version: two });
  expect(await thread.readParts(one)).toEqual({ isContinuation: true, parts: ['two'], version: two });
  const whole = await thread.writePart('whole');
  for (const known of [one, two])
    expect(await thread.readParts(known)).toEqual({ isContinuation: false, parts: ['whole'], version: whole });
});

test('a worker that has lost the run can write nothing', async () => {
  const { session, thread } = await createRunningSession('fenced');
  const one = await thread.writePart('one');
  await session.executeCommand({ type: 'claim', owner: 'second', runId: 'unused', expiredOwner: 'first' });

  await expect(thread.writePart('stale', one)).rejects.toThrow(FencedError);
  await expect(thread.writePart('stale')).rejects.toThrow(FencedError);
  expect((await opened.history.openThread(session, 'second').readParts()).parts).toEqual(['one']);
});

test('what a run writes after /new is no part of the new history', async () => {
  const { session, thread } = await createRunningSession('cleared');
  const one = await thread.writePart('one');
  await postMessage(session, '/new');

  await expect(thread.writePart('late', one)).rejects.toThrow(FencedError);
  const late = await thread.writePart('late');
  expect(await opened.history.openThread(session, 'next').readParts(late)).toEqual({
    isContinuation: false,
    parts: [],
    version: undefined,
  });
});
