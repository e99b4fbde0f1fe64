// Every event type that a release stored must open in every later release. The fixtures are never edited.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { EVENT_SCHEMAS } from '../../libs/retention/src/import/event-schemas.ts';
import { findInvariantViolations, Cluster, replyWithEcho } from '../support/index.ts';
import { readManifest } from './stored-data/recording.ts';

const readFixture = (format: number, kind: string) =>
  JSON.parse(readFileSync(new URL(`stored-data/format-${format}-${kind}.json`, import.meta.url), 'utf8'));
const KINDS = ['native', 'codex'] as const;

let cluster: Cluster | undefined;
afterEach(() => cluster?.stop().then(() => (cluster = undefined)));

/** Starts this build on the fixture's Redis keys, and waits until the session is idle. */
async function openSession(kind: 'native' | 'codex', { key, redis: writes }) {
  cluster = await new Cluster({ apis: 0, workers: 0, config: { runtime: { kind } } }).start();
  const redis = new Redis(cluster.redis.url);
  await Promise.all(writes.map(([command, ...args]) => redis.call(command, ...args)));
  redis.disconnect();

  cluster.model.getQueue(key).setHandler(replyWithEcho);
  const session = cluster.createSession(key).withApiClient(cluster.getApiClient(await cluster.startProcess('all')));
  await session.waitUntilIdle();
  return session;
}

test.each([
  [1, 35],
  [2, 55],
])(
  'the fixtures of format %i use all %i event types of their release, and each is still known',
  (format, typeCount) => {
    const { sessions } = readManifest(fileURLToPath(new URL(`stored-data/format-${format}`, import.meta.url)));
    const logs = [...KINDS.map((kind) => readFixture(format, kind)), ...Object.values(sessions)];
    const types = logs.flatMap(({ events }) => events.map(({ type }) => type));

    expect(new Set(types).size).toBe(typeCount);
    expect(Object.keys(EVENT_SCHEMAS)).toEqual(expect.arrayContaining(types));
  },
);

const cases = [1, 2].flatMap((format) => KINDS.map((kind) => [kind, format] as const));
test.each(cases)('a %s session of format %i keeps its events and continues', async (kind, format) => {
  const fixture = readFixture(format, kind);
  const storedEvents = fixture.events;
  const session = await openSession(kind, fixture);

  expect((await session.ask('New')).reply).toEqual({ text: 're: New' });
  await session.waitUntilIdle();

  const events = await session.getEvents();
  expect(events.slice(0, storedEvents.length)).toEqual(storedEvents);
  expect([findInvariantViolations(events), cluster!.model.violations]).toEqual([[], []]);
  expect((await session.getMessage({ id: 'unfinished' })).status).toBe('answered');
  expect((await session.postMessage('Waiting', { id: 'waiting' })).body).toMatchObject({
    duplicate: true,
    reply: { text: 're: Waiting' },
  });
  expect(session.tools.all).toEqual([]);
  const { transcript, body } = session.model.all.at(-1)!;
  expect(transcript).toContainEqual(expect.stringMatching(/The gist/));
  expect(transcript.slice(-7)).toEqual([
    'user: Unfinished',
    'assistant: work()',
    expect.stringMatching(/^tool: .*unknown/),
    'assistant: re: ',
    'user: Waiting',
    'assistant: re: Waiting',
    'user: New',
  ]);
  expect(JSON.stringify(body).includes(`data:image/png;base64,${btoa('good')}`)).toBe(kind === 'native');
});
