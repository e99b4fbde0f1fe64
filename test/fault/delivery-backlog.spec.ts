import { waitUntil } from '../support/index.ts';
import { FakeWebhookEndpoint } from '../support/platforms/fake-webhook-endpoint.ts';
import { useCluster } from '../support/use-cluster.ts';

// Fetching the jobs one at a time takes 3 s, and a job's lock expires after 1.6 s.
const BACKLOG_SIZE = 150;
const REDIS_LATENCY_MS = 20;

const webhook = await new FakeWebhookEndpoint().start();
const cluster = useCluster({
  workers: 0,
  proxied: true,
  timeScale: 0.4,
  config: { channels: { webhook: webhook.config } },
});
afterAll(() => webhook.stop());

test("a backlog is delivered although fetching it takes longer than a job's lock", async () => {
  const sessions = Array.from({ length: BACKLOG_SIZE }, () => cluster.createSession());
  const route = { channel: 'webhook', chat: 'a' };
  await Promise.all(sessions.map((session) => session.send('/status', { route })));
  // The lease keeps the process from fetching before its latency is set.
  const leaseKey = 'steerq:{channels}:leader:webhook';
  await cluster.redis.call('SET', leaseKey, 'previous-leader');
  (await cluster.startProcess('channels')).redisProxy.replyDelayMs = REDIS_LATENCY_MS;
  await cluster.redis.call('DEL', leaseKey);

  await waitUntil(() => webhook.requests.length >= BACKLOG_SIZE, { description: 'every delivery' });
  const deliveredKeys = webhook.requests.map(({ body }) => body.data.session);
  expect(deliveredKeys.toSorted()).toEqual(sessions.map(({ key }) => key).toSorted());
});
