import { getSessionKeys } from '#libs/event-store';
import { DEFAULT_SETTINGS, STATE_VERSION } from '#libs/session';
import { RedisServer } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };

let server;
let writer;
beforeAll(async () => {
  server = await RedisServer.start();
  writer = await openEventStore(server.url);
});
afterAll(async () => {
  await writer.close();
  await server.stop();
});

/** Each commit is one stream entry of three events. */
async function writeLog(key, commitCount) {
  const session = writer.eventStore.getSession(key);
  for (let index = 1; index <= commitCount; index++) {
    await session.executeCommand({
      type: 'receive',
      message: { id: `m${index}`, text: `/queue cap:${index}` },
      policy,
    });
  }
  return session.state;
}

/** Loads a session in a process that has never seen it. */
async function loadSession(key) {
  const reader = await openEventStore(server.url);
  const session = reader.eventStore.getSession(key);
  let replayedCount = 0;
  session.cache.watchers.add({ onEvents: (events) => (replayedCount += events.length) });
  await session.refreshState();
  await reader.close();
  return { state: session.state, replayedCount };
}

const getSnapshotFields = async (key) =>
  (await server.call('HKEYS', getSessionKeys(key).meta)).filter((name) => name.startsWith('snapshot')).sort();

it.each([STATE_VERSION - 1, STATE_VERSION + 1])(
  'ignores a snapshot of version %d, rebuilds the state from the log, and stores a current snapshot',
  async (version) => {
    const key = `version-${version}`;
    const state = await writeLog(key, 100);
    await server.call('HSET', getSessionKeys(key).meta, 'snapshotVersion', version, 'snapshotState', '{"seq":"?"}');

    expect(await loadSession(key)).toEqual({ state, replayedCount: 300 });
    expect(await loadSession(key)).toEqual({ state, replayedCount: 0 });
  },
);

it('rebuilds an unversioned snapshot in several pages, and leaves it for processes of 0.1.0', async () => {
  const state = await writeLog('unversioned', 2100);
  const { meta } = getSessionKeys('unversioned');
  const snapshotId = await server.call('HGET', meta, 'snapshotId');
  await server.call('HDEL', meta, 'snapshotVersion', 'snapshotId', 'snapshotState');
  await server.call('HSET', meta, 'snapshotAt', snapshotId, 'snapshot', '{"seq":"?"}');

  expect(await loadSession('unversioned')).toEqual({ state, replayedCount: 6300 });
  expect(await loadSession('unversioned')).toEqual({ state, replayedCount: 0 });
  expect(await server.call('HMGET', meta, 'snapshotAt', 'snapshot')).toEqual([snapshotId, '{"seq":"?"}']);
});

it('stores no snapshot for a read of a short or missing log', async () => {
  await writeLog('short', 2);
  await Promise.all([loadSession('short'), loadSession('missing')]);

  expect(await getSnapshotFields('short')).toEqual([]);
  expect(await server.call('EXISTS', getSessionKeys('missing').meta)).toBe(0);
});
