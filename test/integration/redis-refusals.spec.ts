// Limits on a command's size, and errors that last until an operator corrects them.
import { jest } from '@jest/globals';
import { DeadlineIndex, getSessionKeys } from '#libs/event-store';
import { isPermanentError, retryWhileRefused, type Script } from '#libs/redis';
import { DEFAULT_SETTINGS, type Command } from '#libs/session';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const createMessage = (id: string): Command => ({ type: 'receive', message: { id, text: 'hi' }, policy });

let server: RedisServer;
let store: Awaited<ReturnType<typeof openEventStore>>;
beforeAll(async () => {
  server = await RedisServer.start();
  store = await openEventStore(server.url);
});
afterEach(() => jest.restoreAllMocks());
afterAll(async () => {
  await store.close();
  await server.stop();
});

describe('a large session', () => {
  const events = Array.from({ length: 1500 }, (_, index) => ({ type: 'history.cleared', seq: index + 1, at: index }));
  const items = ['a', 'b', 'c'].map((name) => ({ part: 'thread', name, bytes: Buffer.alloc(700_000, name) }));
  const contents = { events, items };
  const listStagingKeys = (): Promise<string[]> => server.call('KEYS', '*:staging:*');

  /** Enforces the limits on each piece, and passes it to `onPiece`. */
  function interceptPieces(onPiece: (sendPiece: () => Promise<string>, pieceNumber: number) => Promise<string>): void {
    const repository = store.archiveRepository as unknown as { restoreScript: Script<string> };
    const { restoreScript } = repository;
    jest.spyOn(repository, 'restoreScript').mockImplementation((keys, args) => {
      const byteCount = args.reduce((sum, value) => sum + (value.length ?? 0), 0);
      if (args.length > 2000 || byteCount > 1_100_000) throw new Error('The command is too large.');
      return onPiece(() => restoreScript(keys, args), args[3]);
    });
  }

  async function expectComplete(key: string): Promise<void> {
    const { log, thread } = getSessionKeys(key);
    expect(await store.queries.getEvents(key, 0, 2000)).toEqual(events);
    expect([await server.call('LLEN', thread), await server.call('PTTL', log)]).toEqual([3, -1]);
    expect(await listStagingKeys()).toEqual([]);
  }

  test('is invisible until its last piece, and each piece may be resent', async () => {
    const { log, meta } = getSessionKeys('resent');
    interceptPieces(async (sendPiece) => {
      expect(await server.call('EXISTS', log, meta)).toBe(0);
      for (const key of await listStagingKeys()) expect(await server.call('PTTL', key)).toBeGreaterThan(0);
      await sendPiece();
      return sendPiece();
    });
    expect(await store.archiveRepository.createSession('resent', contents)).toBe(true);
    await expectComplete('resent');
  });

  test('is restored once by two concurrent restores', async () => {
    const repository = store.archiveRepository;
    interceptPieces((sendPiece) => sendPiece());
    await repository.createSession('twice', contents);
    await repository.archiveSession('twice', (await repository.locateSession('twice'))!.version, 'file');
    const location = (await repository.locateSession('twice'))!;
    await Promise.all([1, 2].map(() => repository.restoreSession('twice', contents, location)));
    await expectComplete('twice');
    expect(await repository.locateSession('twice')).toMatchObject({ archiveFile: undefined, restoredFrom: 'file' });
  });

  test.each([
    [
      'lost a part',
      async () =>
        server.call(
          'DEL',
          (await listStagingKeys()).find((key) => key.endsWith(':1'))!,
        ),
    ],
    ['OOM', () => server.call('CONFIG', 'SET', 'maxmemory', 1)],
  ])('leaves no key after the error "%s"', async (message, injectFault) => {
    interceptPieces(async (sendPiece, pieceNumber) => {
      if (pieceNumber === 3) await injectFault();
      return sendPiece();
    });
    const error = await store.archiveRepository.createSession('failed', contents).catch((reason: unknown) => reason);
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    expect(String(error)).toContain(message);
    expect([await listStagingKeys(), await server.call('KEYS', '*:failed')]).toEqual([[], []]);
  });
});

describe('a permanent error', () => {
  test.each(['log', 'meta', 'activityKey'])(
    'on %s fails a request, and accepted work waits for the repair',
    async (name) => {
      const keys = getSessionKeys(`broken-${name}`);
      const key = { ...keys, ...keys.shard }[name];
      const session = store.eventStore.getSession(keys.session);
      await server.call('SET', key, 'wrong type');
      await expect(session.executeWithTimeout(createMessage('a'))).rejects.toThrow('WRONGTYPE');
      const accepted = session.executeCommand(createMessage('b'));
      // A round trip, so that the next command does not share the batch.
      await server.call('PING');
      await expect(session.executeWithTimeout(createMessage('c'))).rejects.toThrow('WRONGTYPE');
      await server.call('DEL', key);
      await accepted;
      const storedEvents = await store.queries.getEvents(keys.session, 0, 10);
      expect(storedEvents.flatMap(({ messageId }) => messageId ?? [])).toEqual(['b']);
    },
  );

  test.each(['xadd', 'hset', 'zadd'])('without permission for %s stores nothing', async (command) => {
    const session = store.eventStore.getSession(`denied-${command}`);
    await server.call('ACL', 'SETUSER', 'default', `-${command}`);
    const error = await session.executeWithTimeout(createMessage('a')).catch((reason: unknown) => reason);
    await server.call('ACL', 'SETUSER', 'default', `+${command}`);
    expect(String(error)).toMatch(/NOPERM|ACL failure|can't run/);
    expect(await server.call('EXISTS', session.keys.log)).toBe(0);
  });

  test('in one session stops neither the sweep nor the renewals of its shard', async () => {
    const broken = getSessionKeys('unreadable');
    const { deadlinesKey } = broken.shard;
    const key = Array.from({ length: 999 }, (_, index) => `s${index}`).find(
      (key) => getSessionKeys(key).shard === broken.shard,
    )!;
    await store.eventStore.getSession(key).executeCommand(createMessage('a'));
    await store.eventStore.getSession(key).executeCommand({ type: 'claim', owner: 'w', runId: 'r' });
    await server.call('SET', broken.meta, 'wrong type');
    await server.call('ZADD', deadlinesKey, 1, broken.session, 2, key);
    const overdueKeys = await waitUntil(async () => {
      const keys = (await store.app.get(DeadlineIndex).getOverdueSessions()).sessions.map(({ key }) => key);
      return keys.includes(key) && keys;
    });
    expect(overdueKeys).not.toContain(broken.session);

    using watches = new DisposableStack();
    for (const session of [broken.session, key]) {
      watches.use(store.eventStore.watchSession(session, { onEvents() {} }));
      watches.use(store.leaseRenewal.holdLease(session, 'w'));
    }
    await waitUntil(async () => Number(await server.call('ZSCORE', deadlinesKey, key)) > 2);
  });

  test("delays a run's read until the repair", async () => {
    await server.call('SET', 'list', 'wrong type');
    const readLength = (): Promise<number> =>
      store.redis.commands.llen('list').finally(() => server.call('DEL', 'list'));
    expect(await retryWhileRefused(readLength, new AbortController().signal)).toBe(0);
  });

  test('is none of the transient replies', () => {
    const codes = 'LOADING BUSY TRYAGAIN CLUSTERDOWN MASTERDOWN READONLY NOREPLICAS MISCONF OOM NOPERM'.split(' ');
    expect(codes.filter((code) => isPermanentError({ name: 'ReplyError', message: `${code} text` }))).toEqual([
      'NOPERM',
    ]);
  });
});
