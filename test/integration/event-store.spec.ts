// Two processes' worth of event logs on one real Redis, below the HTTP API.
import { jest } from '@jest/globals';
import { DuplicateMessageError } from '#libs/event-store';
import { DEFAULT_SETTINGS, type Command } from '#libs/session';
import { EventStoreRepository } from '../../libs/event-store/src/event-store.repository.ts';
import { getSessionKeys } from '../../libs/event-store/src/keys.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore as openLogAt } from '../support/open-event-store.ts';

const policy = { defaults: { ...DEFAULT_SETTINGS, cap: 10_000 }, gatherMs: 0, role: {} };
const createReceiveCommand = (id: string): Command => ({ type: 'receive', message: { id, text: id }, policy });

let server: RedisServer;
const closers: (() => unknown)[] = [];

async function openLog() {
  const opened = await openLogAt(server.url);
  closers.push(opened.close);
  return opened;
}

beforeAll(async () => {
  server = await RedisServer.start();
});

afterAll(async () => {
  for (const close of closers) await close();
  await server.stop();
});

it.each([true, false])('has priority after its first conflict if requestsPriority is %s', async (requestsPriority) => {
  await using writer = await openLogAt(server.url);
  await using claimant = await openLogAt(server.url);
  const key = `priority-${requestsPriority}`;
  const readHasPriority = async () => (await server.call('HEXISTS', getSessionKeys(key).meta, 'favoured')) === 1;
  await writer.eventStore.getSession(key).executeCommand(createReceiveCommand('a'));

  const repository = claimant.app.get(EventStoreRepository);
  const appendEvents = repository.appendEvents.bind(repository);
  const priorityByAttempt: boolean[] = [];
  jest.spyOn(repository, 'appendEvents').mockImplementation(async (...args) => {
    const result = await appendEvents(...args);
    priorityByAttempt.push(await readHasPriority());
    return result;
  });
  await claimant.eventStore
    .getSession(key)
    .executeCommand({ type: 'claim', owner: 'w', runId: 'r' }, { requestsPriority });

  expect(priorityByAttempt).toEqual([requestsPriority, false]);
});

it('gives racing writers one order, with each id once', async () => {
  const writers = await Promise.all([openLog(), openLog(), openLog()]);
  const ids = Array.from({ length: 300 }, (_, index) => `m${index}`);
  const posts = writers.flatMap(({ eventStore }) =>
    ids.map((id) => eventStore.getSession('race').executeWithTimeout(createReceiveCommand(id), { uniqueId: id })),
  );
  const refused = (await Promise.allSettled(posts)).filter((result) => result.status === 'rejected');

  expect(refused.map(({ reason }) => reason.constructor)).toEqual(Array(600).fill(DuplicateMessageError));
  const events = await writers[0].queries.getEvents('race', 0, 1000);
  expect(events.map(({ seq, messageId }) => [seq, messageId])).toEqual(ids.map((id, index) => [index + 1, id]));
});

it('stores a commit once when its answer is lost and it is sent again', async () => {
  const [{ eventStore, redis }, other] = await Promise.all([openLog(), openLog()]);

  redis.commands.stream.pause();
  const stored = eventStore.getSession('resent').executeCommand(createReceiveCommand('A'));
  await waitUntil(() => other.queries.getMessage('resent', 'A'));
  await other.eventStore.getSession('resent').executeCommand(createReceiveCommand('B'));
  redis.commands.stream.destroy();

  expect((await stored).map(({ seq }) => seq)).toEqual([1]);
  expect((await other.queries.getEvents('resent', 0, 10)).map(({ messageId }) => messageId)).toEqual(['A', 'B']);
});

it('opens a long log from its snapshot, to the same state and history as its writer has', async () => {
  const [writer, late] = await Promise.all([openLog(), openLog()]);
  const session = writer.eventStore.getSession('long');
  for (let run = 0; run < 100; run++) {
    const owner = `owner${run}`;
    await Promise.all([
      session.executeCommand(createReceiveCommand(`m${run}`)),
      session.executeCommand({ type: 'claim', owner, runId: `run${run}` }),
      session.executeCommand({ type: 'recordAssistantMessage', owner, text: 'reply', toolCalls: [] }),
      session.executeCommand({ type: 'completeTurn', owner, maxTurns: 1 }),
    ]);
  }
  const copy = late.eventStore.getSession('long');
  const replayed: number[] = [];
  copy.cache.watchers.add({ onEvents: (events) => replayed.push(events.length) });
  await copy.refreshStateWithTimeout();

  expect(session.state.seq).toBe(600);
  expect(replayed).toEqual([84]);
  expect(copy.state).toEqual(session.state);
  expect(await late.history.getHistory(copy)).toEqual(await writer.history.getHistory(session));
});

it('follows Redis, not its cache, when the two have parted', async () => {
  const { eventStore, queries } = await openLog();
  await eventStore.getSession('lost').executeCommand(createReceiveCommand('A'));
  await server.call('DEL', getSessionKeys('lost').log, getSessionKeys('lost').meta);
  await eventStore.getSession('lost').executeCommand(createReceiveCommand('B'));
  expect((await queries.getSessionView('lost'))!.waiting.map(({ id, seq }) => [id, seq])).toEqual([['B', 1]]);
});

it.each(['__proto__', 'constructor', '{0}', 'a b\nc', 'head'])(
  'keeps %j as plain text in a key and an id',
  async (text) => {
    const { eventStore, queries } = await openLog();
    await eventStore.getSession(text).executeWithTimeout(createReceiveCommand(text), { uniqueId: text });
    await expect(
      eventStore.getSession(text).executeWithTimeout(createReceiveCommand(text), { uniqueId: text }),
    ).rejects.toThrow(DuplicateMessageError);
    expect(await queries.getMessage(text, text)).toEqual({
      id: text,
      text,
      seq: 1,
      mode: 'steer',
      commands: true,
      status: 'queued',
    });
  },
);

it('stores a request for approval whose call id has half a surrogate pair', async () => {
  const { eventStore, queries } = await openLog();
  const session = eventStore.getSession('surrogate');
  const request = { callId: 'call\ud800', name: 'refund', args: {} };
  await Promise.all([
    session.executeWithTimeout(createReceiveCommand('A')),
    session.executeWithTimeout({ type: 'claim', owner: 'w', runId: 'r' }),
    session.executeWithTimeout({ type: 'requestApproval', owner: 'w', request, timeoutMs: 1000 }),
  ]);
  expect(await queries.hasApprovalRequest('surrogate', request.callId)).toBe(true);
});

it('lets a listener that throws cost no other listener its commit, and no command its answer', async () => {
  const { eventStore } = await openLog();
  const session = eventStore.getSession('listeners');
  const heard: number[] = [];
  let next: Promise<unknown> | undefined;
  eventStore.onCommit(() => {
    next ??= session.executeCommand(createReceiveCommand('B'));
    throw new Error('A faulty listener.');
  });
  eventStore.onCommit((_session, { after: { seq } }) => heard.push(seq));
  await session.executeCommand(createReceiveCommand('A'));
  await next;
  expect(heard).toEqual([1, 2]);
});

it('records the format, and refuses one that it does not know', async () => {
  await openLog();
  expect(await server.call('SET', 'steerq:format', 3, 'GET')).toBe('2');
  await expect(openLog()).rejects.toThrow('Redis holds steerq data in format 3; this version reads formats 1 to 2.');
  await server.call('SET', 'steerq:format', 2);
});

it('writes JSON in format 1 and compresses in format 2, and reads a log that has both', async () => {
  const texts = ['Grüße 🎉', 'line\n'.repeat(20_000)];
  for (const [index, text] of texts.entries()) {
    await server.call('SET', 'steerq:format', index + 1);
    const { eventStore } = await openLog();
    const command = createReceiveCommand(`m${index}`);
    await eventStore.getSession('mixed').executeCommand({ ...command, message: { ...command.message, text } });
  }

  const { queries, redis, eventStore } = await openLog();
  const entries = await redis.commands.xrangeBuffer(eventStore.getSession('mixed').keys.log, '-', '+');
  const [plain, compressed] = entries.map(([, [, stored]]) => stored);
  expect(JSON.parse(plain.toString())[0].text).toBe(texts[0]);
  expect(compressed.length).toBeLessThan(2000);
  expect((await queries.getEvents('mixed', 0, 10)).map(({ text }) => text)).toEqual(texts);
  expect((await queries.getSessionView('mixed')).waiting.map(({ text }) => text)).toEqual(texts);
});
