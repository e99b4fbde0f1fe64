// The plugin's CSS depends on Bull Board's markup, which an upgrade can change.
import { Queue, Worker } from 'bullmq';
import { fastify } from 'fastify';
import { Redis } from 'ioredis';
import { startChromium } from '../../../../test/support/chromium.ts';
import { RedisServer } from '../../../../test/support/index.ts';
import { createQueueBoardPlugin } from './queue-board.plugin.js';

const QUEUE_NAME = 'deliveries';
const JOB_DATA = { session: 'example' };
const ACTION_NAME_PATTERN = /^(Promote|Retry|Reschedule|Duplicate|Update|Clean|Queue actions|rate limited)/;

const resources = new AsyncDisposableStack();
let page;
let boardUrl;

beforeAll(async () => {
  const server = resources.adopt(await RedisServer.start({ appendfsync: 'no' }), (redis) => redis.stop());
  const connection = resources.adopt(new Redis(server.url, { maxRetriesPerRequest: null }), (client) =>
    client.disconnect(),
  );
  const queue = new Queue(QUEUE_NAME, { connection });
  resources.defer(() => queue.close());

  await queue.add('failed', JOB_DATA);
  const worker = new Worker(QUEUE_NAME, null, { connection });
  await (await worker.getNextJob('token')).moveToFailed(new Error('Delivery failed.'), 'token', false);
  await worker.close();
  await queue.add('delayed', JOB_DATA, { delay: 600_000 });
  await queue.setGlobalRateLimit(1, 600_000);
  await queue.rateLimit(600_000);

  const app = resources.use(fastify().decorate('basePath', ''));
  await app.register(createQueueBoardPlugin([queue], { assertAvailable: async () => {} }), { prefix: '/board' });
  boardUrl = `${await app.listen({ host: '127.0.0.1', port: 0 })}/board`;
  page = await resources.use(await startChromium()).newPage();
  page.setDefaultTimeout(20_000);
});
afterAll(() => resources.disposeAsync());

const getActionNames = () =>
  page
    .getByRole('button', { name: ACTION_NAME_PATTERN })
    .evaluateAll((buttons) => buttons.map((button) => button.ariaLabel ?? button.textContent));

it.each([
  ['delayed', 'Promote'],
  ['failed', 'Retry'],
])('offers a %s job only the action %s', async (status, action) => {
  await page.goto(`${boardUrl}/queue/${QUEUE_NAME}?status=${status}`);
  await page.getByRole('button', { name: action, exact: true }).waitFor();
  expect(await getActionNames()).toEqual([`${action} all`, action]);
});

it('offers only sorting on the dashboard', async () => {
  await page.goto(boardUrl);
  await page.getByRole('button', { name: /Jobs$/ }).waitFor();
  expect(await getActionNames()).toEqual([]);

  await page.getByRole('button', { name: 'Board actions' }).click();
  await page.getByRole('menuitem', { name: /Sort/ }).waitFor();
  expect(await page.getByRole('menuitem').count()).toBe(1);
  await page.getByRole('menuitem').click();
  await page.getByRole('menuitem', { name: /Alphabetical/ }).waitFor();
});
