import { EventStoreRepository, getSessionKeys, SHARDS, UsageRepository } from '#libs/event-store';
import { DEFAULT_SETTINGS, getUtcDay, type Command } from '#libs/session';
import { waitUntil } from '../support/index.ts';
import { useEventStore } from '../support/use-event-store.ts';

const store = useEventStore();
const usage = { inputTokens: 100, outputTokens: 10 };
const owner = 'owner';

const createRunCommands = (id: string, tenant: string, steps: object[] = []): Command[] => [
  {
    type: 'receive',
    message: { id, text: id },
    policy: { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {}, tenant: { requested: tenant } },
  },
  { type: 'claim', owner, runId: id },
  ...steps.map((step) => ({ ...step, owner })),
  { type: 'recordAssistantMessage', owner, text: 'reply', toolCalls: [], usage, model: 'main' },
  { type: 'completeTurn', owner, maxTurns: 1 },
];
const executeCommands = (key: string, commands: Command[], options = {}) =>
  Promise.all(commands.map((command) => store.eventStore.getSession(key).executeCommand(command, options)));

async function getCounts(tenant: string): Promise<unknown[]> {
  const toDay = getUtcDay(Date.now());
  const { rows } = await store.app.get(UsageRepository).listUsage({ fromDay: toDay - 1, toDay, tenant });
  return rows.map(({ model, runCount, inputTokens, outputTokens }) => [model, runCount, inputTokens, outputTokens]);
}

it('counts every event that has usage under its model, over commits and shards', async () => {
  const steps = [
    { type: 'recordUsage', usage, model: 'spare' },
    { type: 'compact', summary: 'gist', kept: [], usage, model: 'spare' },
    { type: 'recordUsage', usage },
  ];
  await executeCommands('a', [...createRunCommands('1', 'sum', steps), ...createRunCommands('2', 'sum')]);
  await executeCommands('a', createRunCommands('3', 'sum'));
  await executeCommands('b', createRunCommands('4', 'sum'));

  expect(await getCounts('sum')).toEqual([
    ['', 0, 100, 10],
    ['main', 4, 400, 40],
    ['spare', 0, 200, 20],
  ]);
});

it('counts a commit once when its reply is lost and it is sent again', async () => {
  const { commands, jobs } = store.redis;
  commands.stream.pause();
  const stored = executeCommands('resent', createRunCommands('1', 'resent'));
  await waitUntil(() => jobs.exists(getSessionKeys('resent').log));
  commands.stream.destroy();
  await stored;

  expect(await getCounts('resent')).toEqual([['main', 1, 100, 10]]);
});

it('is not changed by a restore, an import or an erasure', async () => {
  const { archiveRepository: archive } = store;
  await executeCommands('moved', createRunCommands('1', 'moved'));
  const { keys, version } = store.eventStore.getSession('moved');
  const contents = await store.app.get(EventStoreRepository).readContents(keys, version);

  expect(await archive.archiveSession('moved', version, 'file')).toBe(true);
  await archive.restoreSession('moved', contents, await archive.locateSession('moved'));
  expect(await archive.createSession('copy', contents)).toBe(true);
  expect(await archive.eraseSession('moved', version)).toBe(true);
  expect(await getCounts('moved')).toEqual([['main', 1, 100, 10]]);
});

it('stores no events if it cannot count them', async () => {
  const { log, shard } = getSessionKeys('refused');
  await store.redis.commands.set(`${shard.usagePrefix}refused`, 'not a hash');

  await expect(executeCommands('refused', createRunCommands('1', 'refused'), { failsFast: true })).rejects.toThrow(
    'WRONGTYPE',
  );
  expect(await store.redis.commands.exists(log)).toBe(0);
  await store.redis.commands.del(`${shard.usagePrefix}refused`);
});

it('lists each tenant on exactly one page', async () => {
  // UTF-8 and UTF-16 order the two prefixes differently.
  const tenants = Array.from({ length: 200 }, (_, index) => `${index % 2 ? '\uff41' : '\u{1f600}'}${index}`);
  const pipeline = store.redis.commands.pipeline();
  for (const [index, tenant] of tenants.entries()) {
    for (const { usagePrefix, usageTenantsKey } of [SHARDS[0], SHARDS[1 + (index % 31)]])
      pipeline.hset(usagePrefix + tenant, 5, '[["default","main",1,2,3]]').zadd(usageTenantsKey, 0, tenant);
  }
  await pipeline.exec();

  const pages = [];
  do
    pages.push(
      await store.app.get(UsageRepository).listUsage({ fromDay: 0, toDay: 365, cursor: pages.at(-1)?.cursor }),
    );
  while (pages.at(-1).cursor);

  const rows = pages.flatMap((page) => page.rows);
  expect(pages.length).toBeGreaterThan(2);
  expect(rows.map(({ tenant }) => tenant).sort()).toEqual(tenants.sort());
  expect(new Set(rows.map(({ day, runCount }) => `${day} ${runCount}`))).toEqual(new Set(['1970-01-06 2']));
});
