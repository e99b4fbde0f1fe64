// The indexes of the session list, at sizes that reach each of its scan strategies.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getSessionKeys, SessionListService, SHARDS } from '#libs/event-store';
import { DEFAULT_SETTINGS } from '#libs/session';
import { ArchiveService } from '../../libs/retention/src/archive/archive.service.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';
import { findKeysContaining } from '../support/redis-dump.ts';

let server: RedisServer;
let directory: string;
let store, sessionList;

beforeAll(async () => {
  [server, directory] = await Promise.all([RedisServer.start(), mkdtemp(join(tmpdir(), 'steerq-archive-'))]);
});
beforeEach(async () => {
  await server.call('FLUSHALL');
  store = await openEventStore(server.url, { config: { archive: { directory } } });
  sessionList = store.app.get(SessionListService);
});
afterEach(() => store.close());
afterAll(() => Promise.all([server.stop(), rm(directory, { recursive: true })]));

const executeCommand = (key, command) => store.eventStore.getSession(key).executeCommand(command);
const postMessage = (key, name, tenant?) =>
  executeCommand(key, {
    type: 'receive',
    message: { id: crypto.randomUUID(), text: '/status', sender: { name } },
    policy: { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {}, tenant: { requested: tenant } },
  });
const getVersion = async (key) => (await store.archiveRepository.locateSession(key)).version;

async function listKeys(filter) {
  const keys = [];
  let cursor;
  do {
    const page = await sessionList.listSessions({ ...filter, cursor, limit: 40 });
    keys.push(...page.sessions.map(({ key }) => key));
    cursor = page.cursor;
  } while (cursor);
  return keys;
}

test('every combination of filters lists and counts exactly its sessions, latest first', async () => {
  // Most are in one shard, so that it exceeds the sizes up to which each record is looked up.
  const sessions = Array.from({ length: 20_000 }, (_, index) => `${index % 3 ? 'a' : 'B'}:${index}`)
    .filter((key, index) => getSessionKeys(key).shard === SHARDS[0] || index % 200 === 0)
    .map((key, index) => ({
      key,
      name: index % 100 === 7 ? 'Rare' : 'Common',
      tenant: index < 300 ? 'old' : ['default', 'new'][index % 2],
      isPaused: index % 5 < 3,
    }));
  for (const { key, name, tenant, isPaused } of sessions)
    await Promise.all([postMessage(key, name, tenant), isPaused && executeCommand(key, { type: 'pause' })]);

  for (const prefix of [undefined, 'B:'])
    for (const tenant of [undefined, 'old', 'default'])
      for (const search of [undefined, 'rare', 'COMMON', 'b:1']) {
        const filter = { prefix, tenant, search };
        const matches = sessions
          .filter((session) => session.key.startsWith(prefix ?? '') && session.tenant === (tenant ?? session.tenant))
          .filter(({ key, name }) => `${key} ${name}`.toLowerCase().includes(search?.toLowerCase() ?? ''))
          .toReversed();
        const pausedKeys = matches.filter(({ isPaused }) => isPaused).map(({ key }) => key);

        expect([filter, await listKeys(filter)]).toEqual([filter, matches.map(({ key }) => key)]);
        expect([filter, await listKeys({ ...filter, status: 'paused' })]).toEqual([filter, pausedKeys]);
        expect([filter, (await sessionList.countSessions(filter)).paused]).toEqual([filter, pausedKeys.length]);
      }
});

test('a message from the same sender costs no index command', async () => {
  await postMessage('healthy', 'Ann');
  await server.call('CONFIG', 'RESETSTAT');

  await postMessage('healthy', 'Ann');

  // The meta hash's read and write, and the activity index.
  const statistics = String(await server.call('INFO', 'commandstats'));
  expect(statistics.match(/(?<=cmdstat_)(hmget|hset|zadd):calls=\d+/g)!.sort()).toEqual(
    ['hmget', 'hset', 'zadd'].map((command) => `${command}:calls=1`),
  );
});

test('an archived session keeps its status and sender, also when it is indexed anew, until it is erased', async () => {
  const key = 'archived';
  const { shard } = getSessionKeys(key);
  const filter = { status: 'paused', search: 'unique', limit: 10 };
  await postMessage(key, 'Unique Name');
  await executeCommand(key, { type: 'pause' });
  await store.app.get(ArchiveService).archiveSession(key, await getVersion(key));
  const { sessions } = await sessionList.listSessions(filter);
  expect(sessions).toMatchObject([{ key, archived: true, sender: { name: 'Unique Name' } }]);

  await server.call('DEL', shard.directoryKey, `${shard.statusPrefix}paused`);
  await waitUntil(async () => !(await sessionList.countSessions({})).isIndexing);
  expect(await sessionList.listSessions(filter)).toEqual({ sessions });

  await store.archiveRepository.eraseSession(key, await getVersion(key));
  expect((await sessionList.countSessions({})).paused).toBe(0);
  expect(await findKeysContaining(server.url, 'unique name')).toEqual([]);
});

test('lists and counts have `isIndexing` after a pass that could not read a session', async () => {
  const key = 'unreadable';
  await postMessage(key, 'Ann');
  await store.app.get(ArchiveService).archiveSession(key, await getVersion(key));
  const { meta, shard } = getSessionKeys(key);
  await server.call('HSET', meta, 'archived', `${String(await server.call('HGET', meta, 'archived'))}.missing`);
  await server.call('DEL', shard.directoryKey);

  expect(await sessionList.listSessions({ search: 'ann', limit: 10 })).toEqual({ sessions: [], isIndexing: true });
  expect((await sessionList.countSessions({})).isIndexing).toBe(true);
});

test("listing repairs an entry that an earlier version's commit has left behind", async () => {
  await postMessage('resumed', 'Ann');
  await server.call('ZADD', `${getSessionKeys('resumed').shard.statusPrefix}paused`, 1, 'resumed');

  expect(await listKeys({ status: 'paused' })).toEqual([]);
  expect((await sessionList.countSessions({})).paused).toBe(0);
});
