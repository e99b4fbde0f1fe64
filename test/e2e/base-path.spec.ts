// Everything under --base-path, and the login and admin pages in Chromium.
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { parseBasePath } from '#libs/common';
import { createSessionKey, replyWithEcho, SteerqProcess, waitUntil } from '../support/index.ts';
import { FakeTelegram } from '../support/platforms/fake-telegram.ts';
import { useCluster } from '../support/use-cluster.ts';
import { getButton, getSessionUrl, page, url, useConsole } from '../support/use-console.ts';

const TOKEN = 'the-operator-token';
const AUTHORIZATION = { authorization: `Bearer ${TOKEN}` };
const QUEUE_NAME = 'deliveries.telegram';

const telegram = new FakeTelegram({ webhook: true });
const channels = {};
beforeAll(async () => {
  channels.telegram = { ...(await telegram.start()).config, allowFrom: ['*'] };
});
afterAll(() => telegram.stop());

const cluster = useCluster({
  apis: 1,
  workers: 1,
  args: ['--base-path', 'my/agent/'],
  env: { STEERQ_TOKEN: TOKEN },
  config: { channels },
});
useConsole(cluster, TOKEN);

const getConsoleLink = () => page.getByRole('link', { name: 'Console', exact: true });

async function logIn() {
  await page.getByLabel('Operator token').fill(TOKEN);
  await getButton('Log in').click();
}

test('serves its routes only under the normalized path', async () => {
  const { origin } = new URL(url);
  const getStatus = async (path) => (await fetch(origin + path, { headers: AUTHORIZATION })).status;
  const paths = ['/healthz', '/readyz', '/metrics', '/v1/sessions', '/docs', '/admin/queues', '/login', '/'];

  expect(url).toBe(`${origin}/my/agent`);
  expect(await Promise.all(paths.map((path) => getStatus(`/my/agent${path}`)))).toEqual(paths.map(() => 200));
  expect(await Promise.all(paths.map(getStatus))).toEqual(paths.map(() => 404));
  expect(await (await fetch(`${origin}/my/agents`)).json()).toMatchObject({
    detail: 'steerq is served under /my/agent/.',
  });
  expect((await fetch(`${url}/v1/sessions`)).status).toBe(401);
  expect((await cluster.api.sendRequest('GET', '/v2')).body.detail).toBe(
    'There is no /my/agent/v2. /my/agent/docs lists the routes.',
  );
});

test.each(['//agent', '/a//b', '/a/..', '/a b', '/a?b', '/a"b', 'http://127.0.0.1/agent', '/a'.repeat(101)])(
  'rejects the base path %s',
  (basePath) => {
    expect(() => parseBasePath(basePath, '--base-path')).toThrow('--base-path must be a URL path such as /agent');
  },
);

test('works with the URL that it prints as the --url of a command', async () => {
  const command = new SteerqProcess(['sessions', '--json', '--url', url], { STEERQ_TOKEN: TOKEN });

  expect((await command.waitForExit()).code).toBe(0);
});

test('logs in and out with a cookie for the path, and Back then shows no cached page', async () => {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  await session.send('A private question');
  const failedUrls = [];
  page.on('response', (response) => response.status() === 404 && failedUrls.push(response.url()));
  await page.context().clearCookies();

  await page.goto(getSessionUrl(session).replace('/#', '#'));
  await logIn();
  await page.getByText('A private question').filter({ visible: true }).first().waitFor();

  expect(page.url()).toBe(getSessionUrl(session));
  expect(await page.context().cookies()).toMatchObject([{ name: 'steerq_login', path: '/my/agent' }]);

  await page.getByRole('link', { name: 'API', exact: true }).click();
  await getConsoleLink().click();
  await page.getByRole('link', { name: 'Queues', exact: true }).click();
  await getConsoleLink().click();
  await getButton('Log out').click();
  await page.waitForURL(`${url}/login`);

  const loginUrls = [];
  for (let step = 0; step < 4; step++) {
    await page.goBack();
    loginUrls.push(decodeURIComponent(page.url()).replace(/#.*/, ''));
  }
  expect(loginUrls).toEqual(['/', '/admin/queues', '/', '/docs'].map((path) => `${url}/login?next=${path}`));
  expect(await page.context().cookies()).toEqual([]);
  expect(failedUrls).toEqual([]);
});

test('the API page sends its requests under the path', async () => {
  await page.goto(`${url}/docs`);
  await page.getByText('Liveness').click();
  await getButton('Try it out').click();
  const response = page.waitForResponse(`${url}/healthz`);
  await getButton('Execute').click();

  expect((await response).status()).toBe(200);
});

describe("Bull Board's Retry all", () => {
  const getSuccessToast = () => page.getByText('jobs were sent back to the queue');
  let connection;
  let queue;

  beforeEach(async () => {
    connection = new Redis(cluster.redis.url, { maxRetriesPerRequest: null }).on('error', () => {});
    const options = { connection, prefix: '{steerq:deliveries}' };
    queue = new Queue(QUEUE_NAME, options).on('error', () => {});
    await queue.add('delivery', { session: createSessionKey() });
    const worker = new Worker(QUEUE_NAME, null, options);
    await (await worker.getNextJob('token')).moveToFailed(new Error('Delivery failed.'), 'token', false);
    await worker.close();

    await page.goto(`${url}/admin/queues/queue/${QUEUE_NAME}?status=failed`);
    await getButton('Retry all').click();
    // A poll must not notice the fault before the action does.
    await page.route(/\/api\/queues(\?|\/has-workers|\/[^/]+\/workers)/, () => {});
  });
  afterEach(async () => {
    await cluster.redis.restartIfStopped();
    await queue.obliterate({ force: true });
    await queue.close();
    connection.disconnect();
  });

  test('reports a success that happened', async () => {
    await getButton('Confirm').click();

    await getSuccessToast().waitFor();
    expect(await queue.getFailedCount()).toBe(0);
  });

  test('leads to the login form after the login has expired, and then back', async () => {
    await page.context().clearCookies();
    await getButton('Confirm').click();
    await logIn();

    await page.waitForURL(`${url}/admin/queues/queue/${QUEUE_NAME}?status=failed`);
    expect(await queue.getFailedCount()).toBe(1);
  });

  test.each([
    ['Redis is away', () => cluster.redis.kill(), /Redis/],
    [
      'a proxy fails',
      () => page.route('**/retry/failed', (route) => route.fulfill({ status: 502, body: '<p>' })),
      /502/,
    ],
  ])('shows an error when %s', async (_fault, injectFault, expected) => {
    await injectFault();
    await getButton('Confirm').click();

    await page.getByRole('dialog').filter({ hasText: 'The request failed' }).filter({ hasText: expected }).waitFor();
    expect(await getSuccessToast().count()).toBe(0);
  });
});

test("receives a channel's webhook under the path", async () => {
  cluster.model.handler = (request) => request.sendReply('Hello.');
  const replica = await cluster.startProcess('channels');
  telegram.getTargetUrl = () => replica.url;
  await waitUntil(() => telegram.isConnected);
  const chat = telegram.createChat();

  chat.sendMessage('Hello');

  expect(await chat.waitForMessages(1)).toEqual(['Hello.']);
  await replica.terminate();
});
