// Which tenant may make a webhook deliver on which route.
import { randomUUID } from 'node:crypto';
import type { Route } from '#libs/session';
import { ApiClient, getBody, replyWithEcho, type Session } from '../support/index.ts';
import { FakeWebhookEndpoint } from '../support/platforms/index.ts';
import { useCluster } from '../support/use-cluster.ts';

/** The model server recognises a session key by the form `session-ID`. */
const PREFIXES = { shop: 'session-shop', rotated: 'session-shop', bank: 'session-bank', desk: '' };
type KeyName = keyof typeof PREFIXES;
const getSecret = (name: string): string => `the-secret-of-the-key-${name}`;

const endpoint = await new FakeWebhookEndpoint().start();
afterAll(() => endpoint.stop());
const cluster = useCluster({
  env: { STEERQ_TOKEN: getSecret('operator') },
  config: {
    tools: { approval: ['work'] },
    access: {
      keys: Object.fromEntries(
        Object.entries(PREFIXES).map(([name, prefix]) => [name, { secret: getSecret(name), prefix }]),
      ),
      roles: { manager: { commands: ['approve'] } },
    },
    channels: {
      webhook: [
        { ...endpoint.config, channels: ['webhook', 'sms'] },
        { ...endpoint.config, account: 'shop', channels: ['mail'] },
        { ...endpoint.config, account: 'vault', channels: ['mail'], tenants: ['Bank'] },
        { ...endpoint.config, account: 'open', channels: ['open'], shareRoutes: true },
      ],
    },
  },
});

const createClient = (token: string): ApiClient =>
  new ApiClient(() => [cluster.api.getNextUrl()], { authorization: `Bearer ${token}` });
const withKey = (session: Session, name: KeyName): Session => session.withApiClient(createClient(getSecret(name)));
const createSession = (name: KeyName): Session =>
  withKey(cluster.createSession(PREFIXES[name] + randomUUID().slice(0, 8)), name);
/** The model server finds a session by its route's account. */
const createRoute = (session?: Session): Route => ({ channel: 'sms', account: session?.key, chat: `c${randomUUID()}` });
const postOnRoute = async (session: Session, route: Route): Promise<number> =>
  (await session.postMessage('/status', { route: { account: undefined, chat: undefined, ...route } })).status;

test('a route belongs to the key that first used it, and its deliveries name that tenant', async () => {
  const [shop, bank] = [createSession('shop'), createSession('bank')];
  const route = createRoute(shop);
  shop.model.setHandler(replyWithEcho);
  await shop.ask('A', { route });

  expect((await endpoint.waitForRequests(shop.key, 1))[0]!.body.data).toMatchObject({ tenant: 'shop', text: 're: A' });
  const variants = [route, { ...route, thread: 't' }, { ...route, channel: 'SMS', chat: route.chat!.toUpperCase() }];
  for (const variant of variants) expect(await postOnRoute(bank, variant)).toBe(403);
  expect(await bank.getEvents()).toEqual([]);
  expect(await postOnRoute(createSession('rotated'), route)).toBe(202);
  expect(await postOnRoute(cluster.createSession(), route)).toBe(202);
});

test("a browser token has its key's routes only", async () => {
  const route = createRoute();
  await postOnRoute(createSession('shop'), route);
  const bank = createSession('bank');
  const claims = { session: bank.key, sender: { id: 'u' }, route };
  const { token } = getBody(await bank.api.sendRequest<{ token: string }>('POST', '/v1/tokens', claims), 201);

  expect((await createClient(token).sendRequest('POST', `${bank.path}/messages`, { text: 'A' })).status).toBe(403);
});

test("a schedule and an event without a route cannot use another tenant's route", async () => {
  const shop = createSession('shop');
  const route = createRoute();
  await postOnRoute(shop, route);
  const putSchedule = async ({ api, path }: Session, fields = {}): Promise<number> =>
    (await api.sendRequest('PUT', `${path}/schedules/s`, { cron: '0 0 1 1 *', text: 'A', ...fields })).status;
  const desk = withKey(shop, 'desk');

  expect([await putSchedule(createSession('bank'), { route }), await putSchedule(desk)]).toEqual([403, 403]);
  expect((await desk.api.sendRequest('POST', `${desk.path}/messages`, { kind: 'event', text: 'A' })).status).toBe(403);
  expect([await putSchedule(shop, { route }), await putSchedule(shop)]).toEqual([200, 200]);
});

test('the operator claims a free route for the session that it writes to', async () => {
  const [ownRoute, shopRoute] = [createRoute(), createRoute()];
  await postOnRoute(cluster.createSession(), ownRoute);
  await postOnRoute(cluster.createSession(PREFIXES.shop + randomUUID()), shopRoute);
  const [shop, bank] = [createSession('shop'), createSession('bank')];

  expect(await postOnRoute(shop, ownRoute)).toBe(403);
  expect([await postOnRoute(bank, shopRoute), await postOnRoute(shop, shopRoute)]).toEqual([403, 202]);
});

test.each([
  [{ channel: 'webhook' }, 'webhook', 'webhook'],
  [{ channel: 'open', chat: '1' }, 'webhook.open', 'webhook.open'],
  [{ channel: 'mail', chat: '1' }, 'webhook.shop', 'webhook.vault'],
  [{ channel: 'mail', account: 'shop', chat: '2' }, 'webhook.shop', 403],
  [{ channel: 'mail', account: 'vault', chat: '3' }, 403, 'webhook.vault'],
  [{ channel: 'sms', account: 'bank', chat: '4' }, 403, 'webhook'],
])('%j gives shop %s and bank %s', async (route, ...expectedOutcomes) => {
  const outcomes = [];
  for (const session of [createSession('shop'), createSession('bank')]) {
    const status = await postOnRoute(session, route);
    outcomes.push(status === 202 ? (await session.waitForEvent('delivery.queued')).via : status);
  }

  expect(outcomes).toEqual(expectedOutcomes);
});

test("a key with an overlapping prefix cannot approve, steer, edit, retry or reply on another's route", async () => {
  const shop = createSession('shop');
  const route = createRoute(shop);
  const desk = withKey(shop, 'desk');
  const sender = { id: 'm', role: 'manager' };
  const getStatus = async ({ api, path }: Session, subpath: string, body = {}): Promise<number> =>
    (await api.sendRequest('POST', path + subpath, body)).status;

  (await shop.startRunAtModelCall('A', { id: 'a', route })).callTools('work');
  const { callId } = await shop.waitForEvent('approval.requested');
  const waitingMessage = await shop.send('B', { route, mode: 'followup' });
  expect((await desk.edit(waitingMessage, 'Edited')).status).toBe(403);
  await shop.withdraw(waitingMessage);
  for (const text of ['/approve', '/steer C']) expect(await getStatus(desk, '/messages', { text, sender })).toBe(403);
  expect(await getStatus(desk, `/approvals/${callId}`, { approve: true, sender })).toBe(403);
  expect(await getStatus(shop, `/approvals/${callId}`, { approve: false, sender })).toBe(200);

  (await shop.model.takeNext()).sendError(401);
  await shop.waitUntilIdle();
  expect(await getStatus(desk, '/messages/a/retry')).toBe(403);

  await getStatus(desk, '/pause');
  for (const body of [{ text: 'D' }, { text: 'D', route }]) expect(await getStatus(desk, '/replies', body)).toBe(403);
  expect(await getStatus(shop, '/replies', { text: 'D', route })).toBe(202);
  await getStatus(shop, '/resume');
});
