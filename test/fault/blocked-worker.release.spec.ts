// The watchdog thread's own connection on each topology, with real durations.
import { fileURLToPath } from 'node:url';
import { RedisCluster, RedisSentinel, replyWithEcho } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const config = { tools: { module: fileURLToPath(new URL('../fixtures/faulty-tools.mjs', import.meta.url)) } };

describe.each([
  ['one server', 20_000, undefined],
  ['Sentinel', 10_000, new RedisSentinel(1)],
  ['a cluster', 10_000, new RedisCluster()],
])('on %s', (_, blockMs, topology) => {
  const cluster = useCluster({ config, topology, apis: 1, workers: 2 });

  it(`a worker that is blocked for ${blockMs} ms keeps its run`, async () => {
    const session = cluster.createSession();
    const call = await session.startRunAtToolCall('A', { id: 'a' }, 'block');
    session.model.setHandler(replyWithEcho);
    call.returnResult(blockMs);

    expect((await session.waitForFinalStatus({ id: 'a' })).status).toBe('answered');
    expect(await session.getEventsByType('run.resumed')).toEqual([]);
  });
});
