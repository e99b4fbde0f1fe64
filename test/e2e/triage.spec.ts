// Finding the sessions that need an operator, and resolving them.
import { waitUntil } from '../support/index.ts';
import { GATED_TOOLS } from '../support/tool-server.ts';
import { OPERATOR_TOKEN, TriageCluster } from '../support/triage-cluster.ts';

const deployment = new TriageCluster();
const SHOP_KEY = 'shop-key-0123456789';
const ANN = { id: 'u-1001', name: 'Änn Müller' };
const BEN = { id: 'u-1002', name: 'Ben' };
const NO_COUNTS = { failed: 0, approval: 0, paused: 0, undelivered: 0, delayed: 0, running: 0 };

beforeAll(() =>
  deployment.start({
    config: {
      agents: { sales: { tools: { module: GATED_TOOLS, approval: ['work'] } } },
      tenants: { busy: { concurrency: 1, weight: 0.5, tokensPerDay: 1000 } },
      access: { keys: { shop: { secret: SHOP_KEY, prefix: 'shop:', agents: ['sales'] } } },
    },
  }),
);
afterAll(() => deployment.stop());
beforeEach(() => void (deployment.isModelFailing = true));

const listKeys = async (filter, client = deployment.client) =>
  (await client.sessions(filter)).sessions.map(({ key }) => key);
const failMessage = (key, fields = {}) => deployment.client.session(key).ask({ text: 'fail', ...fields });

describe('the failed list', () => {
  it.each([
    ['a retry', (session, id) => session.retry(id)],
    ['an answer to the same sender', (session) => session.ask({ text: 'Again', sender: ANN })],
    ["an operator's reply", (session) => session.pause().then(() => session.reply('Sorry'))],
    ['a dismissal', ({ key }) => deployment.client.dismissFailures({ status: 'failed', session: key })],
    ['an erasure', (session) => session.erase()],
  ])('loses a session after %s, and not after an answer to someone else', async (name, resolveFailure) => {
    const session = deployment.client.session(`resolved by ${name}`);
    const filter = { status: 'failed', search: session.key };
    const { id, notice } = await failMessage(session.key, { sender: ANN });
    deployment.isModelFailing = false;
    await session.ask({ text: 'Hello', sender: BEN });
    expect((await deployment.client.sessions(filter)).sessions).toMatchObject([
      { failed: { count: 1, code: notice.code, reason: notice.text }, sender: BEN },
    ]);

    await resolveFailure(session, id);

    expect(await listKeys(filter)).toEqual([]);
    expect((await deployment.client.countSessions({ search: session.key })).failed).toBe(0);
  });

  it('tells senders without an id apart by their names', async () => {
    const session = deployment.client.session('names-only');
    const filter = { status: 'failed', search: session.key };
    await failMessage(session.key, { sender: { name: 'Ann' } });

    await session.ask({ text: 'Hello', sender: { name: 'Ben' } });
    expect(await listKeys(filter)).toEqual([session.key]);
    await session.ask({ text: 'Hello', sender: { name: 'Ann' } });
    expect(await listKeys(filter)).toEqual([]);
  });

  it('omits a dismissed message from the failures that `steerq retry` reads', async () => {
    const session = deployment.client.session('dismissed');
    const listFailedIds = async () => (await session.failures()).flatMap(({ messageIds }) => messageIds);
    await failMessage(session.key);
    await deployment.client.dismissFailures({ status: 'failed', session: session.key });
    expect(await listFailedIds()).toEqual([]);

    const { id } = await failMessage(session.key);
    expect(await listFailedIds()).toEqual([id]);
  });

  it('has an imported session, under its new key', async () => {
    const { client } = deployment;
    await failMessage('exported', { sender: { name: 'Traveller' } });
    await client.session('imported').import(await client.session('exported').export());

    expect(await listKeys({ status: 'failed', search: 'traveller' })).toEqual(['imported', 'exported']);
  });
});

it("searches the latest sender's name and id in any letter case, and not the tenant or the agent", async () => {
  const session = deployment.client.session('Search:1');
  await session.ask({ text: 'Hello', sender: { id: 'X-77', name: 'Ödön ΟΔΟΣ' }, tenant: 'acme', agent: 'sales' });
  await session.ask({ text: 'Paid', kind: 'event', sender: BEN });

  for (const search of ['ödön', 'ÖDÖN οδος', 'ΟΣ', 'x-77', 'sEARCH:'])
    expect(await listKeys({ search })).toEqual([session.key]);
  for (const search of ['acme', 'sales']) expect(await listKeys({ search })).toEqual([]);
  expect(await listKeys({ tenant: ' ACME ', agent: 'Sales' })).toEqual([session.key]);
  expect(await listKeys({ tenant: 'acme', agent: 'default' })).toEqual([]);

  await session.ask({ text: '/status', sender: { name: 'Successor' } });
  expect([await listKeys({ search: 'ödön' }), await listKeys({ search: 'successor' })]).toEqual([[], [session.key]]);
});

it('accepts empty filters, and names the statuses after an unknown one', async () => {
  const { api } = deployment.cluster;
  expect((await api.sendRequest('GET', '/v1/sessions?status=&tenant=&agent=&search=')).status).toBe(200);
  expect(await api.sendRequest('GET', '/v1/sessions?status=broken')).toMatchObject({
    status: 400,
    body: { detail: 'status must be one of failed, approval, paused, undelivered, delayed, running.' },
  });
});

it('lists waiting approvals with their arguments until they are decided', async () => {
  const { client } = deployment;
  const filter = { search: 'approvals:' };
  await deployment.requestApprovals('approvals:1', { sender: ANN, tenant: 'north' }, 2);

  const { approvals } = await client.listApprovals(filter);
  expect(approvals).toMatchObject(
    [1001, 1002].map((order) => ({
      sessionKey: 'approvals:1',
      name: 'work',
      args: { q: `order ${order}` },
      sender: ANN,
      tenant: 'north',
    })),
  );
  await client.session('approvals:1').deny(approvals[0]);
  expect(await client.listApprovals(filter)).toEqual({ approvals: [approvals[1]] });
  await client.session('approvals:1').approve(approvals[1]);
  expect(await listKeys({ ...filter, status: 'approval' })).toEqual([]);
});

it('shows a key only its own prefix and agents, in lists, counts, approvals and retries', async () => {
  const shop = deployment.createClient(SHOP_KEY);
  for (const [prefix, agent] of [
    ['shop:own', 'sales'],
    ['shop:other-agent', 'default'],
    ['other:shop:', 'sales'],
  ]) {
    await failMessage(`${prefix}1`, { agent });
    await deployment.requestApprovals(`${prefix}2`, { agent });
  }

  expect(await listKeys({ status: 'failed' }, shop)).toEqual(['shop:own1']);
  expect(await listKeys({ agent: 'default' }, shop)).toEqual([]);
  await waitUntil(async () => (await shop.countSessions()).running === 0);
  expect(await shop.countSessions()).toEqual({ ...NO_COUNTS, failed: 1, approval: 1 });
  expect((await shop.listApprovals()).approvals).toMatchObject([{ sessionKey: 'shop:own2' }]);
  expect(await shop.retryFailures({ status: 'failed' })).toMatchObject({ count: 1, sessionCount: 1 });
  for (const session of ['shop:other-agent1', 'other:shop:1'])
    await expect(shop.dismissFailures({ status: 'failed', session })).rejects.toMatchObject({ status: 403 });
});

describe('retrying all that match', () => {
  it('retries each message once over several pages, and no failure after `until`', async () => {
    const { client } = deployment;
    const selection = { status: 'failed', search: 'bulk:' };
    await Promise.all(Array.from({ length: 105 }, (_, index) => failMessage(`bulk:${index}`)));
    await failMessage('bulk:0');

    const { until, ...preview } = await client.retryFailures({ ...selection, dryRun: true });
    expect(preview).toEqual({ count: 106, sessionCount: 105, rejections: [] });
    expect(await client.retryFailures({ ...selection, until })).toEqual({ ...preview, until });
    await waitUntil(async () => (await client.retryFailures({ ...selection, dryRun: true })).count === 106);
    expect((await client.retryFailures({ ...selection, until })).count).toBe(0);

    deployment.isModelFailing = false;
    await Promise.all([client.retryFailures(selection), client.retryFailures(selection)]);
    await deployment.cluster.createSession('bulk:1').waitUntilIdle();
    expect(await listKeys(selection)).toEqual([]);
    const settlements = await deployment.cluster.createSession('bulk:1').getEventsByType('message.settled');
    expect(settlements.map(({ status }) => status)).toEqual(['failed', 'failed', 'answered']);
  });

  it('includes a session that becomes active between two pages', async () => {
    const { client } = deployment;
    const selection = { status: 'failed', search: 'moving:' };
    await failMessage('moving:oldest');
    await Promise.all(Array.from({ length: 100 }, (_, index) => failMessage(`moving:${index}`)));
    const pauseAndFetch = async (url, options) => {
      if (String(options?.body).includes('"cursor"')) await client.session('moving:oldest').pause();
      return fetch(url, options);
    };

    const report = await deployment.createClient(OPERATOR_TOKEN, pauseAndFetch).dismissFailures(selection);

    expect(await listKeys({ ...selection, status: 'paused' })).toEqual(['moving:oldest']);
    expect(report).toMatchObject({ count: 101, sessionCount: 101 });
    expect(await listKeys(selection)).toEqual([]);
  });

  it('reports a session that rejects its retry, which stays listed', async () => {
    const session = deployment.client.session('full-queue');
    await failMessage(session.key);
    await session.ask('/queue followup cap:1');
    await session.pause();
    await session.send('Waiting');

    expect(await deployment.client.retryFailures({ status: 'failed', search: session.key })).toMatchObject({
      count: 0,
      rejections: [{ sessionKey: session.key, error: expect.stringMatching(/queue/i) }],
    });
    expect(await deployment.client.countSessions({ search: session.key })).toEqual({
      ...NO_COUNTS,
      failed: 1,
      paused: 1,
    });
  });

  it('retries or dismisses given-up deliveries', async () => {
    const { client, endpoint } = deployment;
    const selection = { status: 'undelivered', search: 'given-up:' };
    const dismissedSeq = await deployment.giveUpDelivery('given-up:1');
    await deployment.giveUpDelivery('given-up:2');
    await deployment.giveUpDelivery('given-up:2');
    expect((await client.sessions(selection)).sessions.map(({ undelivered }) => undelivered)).toEqual(
      [2, 1].map((givenUpCount) => ({ givenUpCount, retryingCount: 0, reason: expect.stringContaining('410') })),
    );

    expect((await client.dismissFailures({ status: 'undelivered', session: 'given-up:1' })).count).toBe(1);
    expect(await client.retryFailures(selection)).toMatchObject({ count: 2, sessionCount: 1 });

    expect(await listKeys(selection)).toEqual([]);
    expect((await endpoint.waitForRequests('given-up:2', 4)).map(({ status }) => status)).toEqual([410, 410, 200, 200]);
    await expect(client.session('given-up:1').retryDelivery(dismissedSeq)).rejects.toMatchObject({ status: 409 });
  });
});

it("lists running sessions, and each tenant's runs, queue and limits", async () => {
  const { client, heldRequests } = deployment;
  for (const key of ['busy:1', 'busy:2', 'busy:3']) await client.session(key).send({ text: 'hold', tenant: 'busy' });
  const findTenant = async () => (await client.listTenants()).tenants.find(({ name }) => name === 'busy');
  await waitUntil(async () => heldRequests.length === 1 && (await findTenant())?.waitingCount === 2);

  expect(await findTenant()).toMatchObject({ weight: 0.5, concurrency: 1, tokensPerDay: 1000, runningCount: 1 });
  expect(await listKeys({ status: 'running', tenant: 'busy' })).toHaveLength(1);
  for (const index of [0, 1, 2]) {
    const request = await waitUntil(() => heldRequests[index]);
    request.reportUsage(10, 5);
    request.sendReply('Done');
  }
  await waitUntil(async () => (await findTenant()).today.runCount === 3);
  expect(await findTenant()).toMatchObject({ runningCount: 0, waitingCount: 0, month: { tokenCount: 45 } });
  expect(await listKeys({ status: 'running', tenant: 'busy' })).toEqual([]);
});

describe('retrying one delivery', () => {
  it('sends it once with the same webhook id, also after a second failure', async () => {
    const { client, cluster, endpoint } = deployment;
    const deliverySeq = await deployment.giveUpDelivery('delivery:1');
    const session = client.session('delivery:1');

    endpoint.injectedResponses.set(session.key, [{ status: 410 }]);
    expect(await session.retryDelivery(deliverySeq)).toEqual({ deliverySeq });
    await cluster.createSession(session.key).waitForEvent('delivery.failed', 2);
    const receipts = await Promise.all([session.retryDelivery(deliverySeq), session.retryDelivery(deliverySeq)]);
    await cluster.createSession(session.key).waitForEvent('delivery.completed');

    expect(receipts.filter(({ duplicate }) => duplicate)).toHaveLength(1);
    expect(await session.retryDelivery(deliverySeq)).toEqual({ deliverySeq, duplicate: true });
    const requests = await endpoint.waitForRequests(session.key, 3);
    expect(requests.map(({ status }) => status)).toEqual([410, 410, 200]);
    expect(new Set(requests.map(({ id }) => id)).size).toBe(1);
  });

  it('records one reason for failed attempts, and rejects what was not given up', async () => {
    const { client, cluster, endpoint } = deployment;
    const session = client.session('delivery:2');
    endpoint.injectedResponses.set(session.key, [{ status: 500 }, { status: 502 }]);
    await session.ask({ text: 'Hello', route: { channel: 'webhook', chat: session.key } });
    const log = cluster.createSession(session.key);
    const { deliverySeq } = await log.waitForEvent('delivery.completed');

    expect(await log.getEventsByType('delivery.delayed')).toMatchObject([{ reason: expect.stringContaining('500') }]);
    await expect(session.retryDelivery(deliverySeq)).rejects.toMatchObject({ status: 409 });
    await expect(session.retryDelivery(1)).rejects.toMatchObject({ status: 404 });
    await expect(session.retryDelivery(0)).rejects.toMatchObject({ status: 400 });
  });
});

// Last, because it opens the model's circuit breaker.
it('lists a delayed run until the model responds', async () => {
  const session = deployment.client.session('delayed:1');
  const { id } = await session.send('outage');

  await waitUntil(async () => (await listKeys({ status: 'delayed' })).length > 0);
  expect((await deployment.client.sessions({ status: 'delayed' })).sessions).toMatchObject([
    { key: session.key, delay: { reason: 'model-unavailable' } },
  ]);
  deployment.isModelFailing = false;
  await session.wait(id);
  expect((await deployment.client.countSessions()).delayed).toBe(0);
});
