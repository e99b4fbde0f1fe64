import { Client } from '#libs/client';
import { RedisSentinel, replyWithEcho, waitUntil } from '../support/index.ts';
import { MessageLoad } from '../support/message-load.ts';
import { FakeWebhookEndpoint } from '../support/platforms/fake-webhook-endpoint.ts';
import { waitForStoredEvent } from '../support/stored-event.ts';
import { useCluster } from '../support/use-cluster.ts';

const webhook = await new FakeWebhookEndpoint().start();
afterAll(() => webhook.stop());

const topology = new RedisSentinel(2);
const config = { messages: { queue: { debounceMs: 10 } }, channels: { webhook: webhook.config } };
const cluster = useCluster({ topology, config });
const REPLICA_PROBLEM = { status: 503, problem: { detail: 'A replica of Redis does not respond.' } };
const getSessionClient = (key) => new Client({ url: cluster.api.getNextUrl(), retryForMs: 0 }).session(key);

async function runWithStalledReplicas(task) {
  for (const replica of topology.initialReplicas) replica.process.suspendProcess();
  try {
    await task();
  } finally {
    for (const replica of topology.initialReplicas) replica.process.resumeProcess();
  }
}

test('a reply is not delivered, streamed or returned before the replicas have it', async () => {
  const session = cluster.createSession();
  const message = { id: 'a', text: session.key, route: { channel: 'webhook' } };
  let reply;
  const wait = cluster.api
    .sendRequest('POST', `${session.path}/messages?wait=true`, message)
    .then(({ body }) => (reply = body.reply));
  const request = await session.model.takeNext();
  const stream = await session.followEvents();
  await waitUntil(() => stream.events.some(({ type }) => type === 'run.started'));

  await runWithStalledReplicas(async () => {
    request.sendReply('Done');
    await waitForStoredEvent(cluster.redis, session.key, 'run.ended');
    expect((await cluster.api.sendRequest('GET', `${session.path}/events`)).status).toBe(503);
    await expect(getSessionClient(session.key).get('a')).rejects.toMatchObject(REPLICA_PROBLEM);

    expect([webhook.requests, reply, stream.events.at(-1).type]).toEqual([[], undefined, 'run.started']);
  });

  expect(await wait).toEqual({ text: 'Done' });
  expect((await webhook.waitForRequests(session.key, 1))[0].body.data.text).toBe('Done');
  await waitUntil(() => stream.events.some(({ type }) => type === 'run.ended'));
  stream.close();
});

test('an import and an erasure are not acknowledged before the replicas have them', async () => {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  await session.ask('A');
  await session.waitUntilIdle();
  const file = await getSessionClient(session.key).export();
  const copy = getSessionClient(`${session.key}-copy`);

  await runWithStalledReplicas(async () => {
    await expect(copy.import(file)).rejects.toMatchObject(REPLICA_PROBLEM);
    await expect(getSessionClient(`${session.key}-erased-earlier`).erase()).rejects.toMatchObject(REPLICA_PROBLEM);
  });

  expect(await copy.erase()).toBe(true);
});

test('a forced failover under load loses no acknowledged message, and repeats no tool', async () => {
  const load = new MessageLoad(cluster);
  await load.waitForProgress();

  await topology.forceFailover();

  await load.waitForProgress();
  expect(await load.stopAndVerify()).toEqual({ lost: [], repeated: [] });
}, 120_000);
