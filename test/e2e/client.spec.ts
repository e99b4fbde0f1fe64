import { readdirSync, readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { Client, ProblemError } from '#libs/client';
import { Cluster, replyWithEcho, TestProcess, TcpProxy, waitUntil } from '../support/index.ts';

const token = 'an-operator-token-for-the-client-tests';
const cluster = new Cluster({ env: { STEERQ_TOKEN: token } });
let proxy;

beforeAll(() => cluster.start());
afterAll(() => cluster.stop());
beforeEach(async () => {
  proxy = await TcpProxy.start(Number(new URL(cluster.apis[0].url).port));
});
afterEach(() => proxy.stop());

/** One session twice: through the client, and through the test helpers that control its model. */
function createSessions(options) {
  const testSession = cluster.createSession();
  const session = new Client({ url: `http://127.0.0.1:${proxy.port}`, token, ...options }).session(testSession.key);
  return { session, testSession };
}

test('asks, and reads the message, the session and its log back', async () => {
  const { session, testSession } = createSessions();
  testSession.model.setHandler(replyWithEcho);
  expect(await session.info()).toBeUndefined();

  const message = await session.ask({ text: 'A', route: { account: session.key } });

  expect([message.status, message.reply]).toEqual(['answered', { text: 're: A' }]);
  expect(await session.get(message.id)).toEqual(message);
  await testSession.waitUntilIdle();
  const log = await testSession.getEvents();
  expect(await Array.fromAsync(session.events())).toEqual(log);
  expect(await Array.fromAsync(session.events({ after: 2 }))).toEqual(log.slice(2));
  expect((await session.info()).seq).toBe(log.length);
});

test('edits and withdraws waiting messages, gets a 409 for one that a run has taken, and stops', async () => {
  const { session, testSession } = createSessions();
  await testSession.startRunAtModelCall('A', { id: 'a' });
  await session.send({ id: 'b/?#', text: 'B' });
  await session.send({ id: 'c', text: 'C' });

  expect((await session.edit('b/?#', 'B2')).text).toBe('B2');
  expect((await session.withdraw('c')).status).toBe('cancelled');
  await expect(session.edit('a', 'A2')).rejects.toHaveProperty('status', 409);
  await expect(session.withdraw('a')).rejects.toHaveProperty('status', 409);
  expect((await session.stop()).status).toBe('handled');

  expect(await testSession.getOutcome()).toEqual({
    runs: [['A']],
    statuses: { A: 'cancelled', B2: 'cancelled', C: 'cancelled', '/stop': 'handled' },
  });
});

test('a send whose response is lost is stored once, and a retried stop cancels no newer message', async () => {
  let beforeResponseLoss;
  const { session, testSession } = createSessions({
    async fetch(...request) {
      const response = await fetch(...request);
      if (!beforeResponseLoss) return response;
      await beforeResponseLoss();
      beforeResponseLoss = undefined;
      throw new TypeError('fetch failed');
    },
  });

  beforeResponseLoss = () => testSession.model.takeNext();
  await session.send({ text: 'A', route: { account: session.key } });
  beforeResponseLoss = () => testSession.send('B');
  await session.stop();
  testSession.model.setHandler(replyWithEcho);

  expect(await testSession.getOutcome()).toEqual({
    runs: [['A'], ['B']],
    statuses: { A: 'cancelled', '/stop': 'handled', B: 'answered' },
  });
});

test('a full queue is thrown without a retry', async () => {
  const retries = [];
  const { session, testSession } = createSessions({ onRetry: (error) => retries.push(error) });
  await session.ask('/queue cap:1');
  await testSession.startRunAtModelCall('A');
  await session.send('B');

  const error = await session.send('C').catch((rejection) => rejection);

  expect(error).toBeInstanceOf(ProblemError);
  expect([error.status, retries]).toEqual([429, []]);
  await session.stop();
});

test('a wait and a stream continue after an outage, with no event missed or repeated', async () => {
  let retries = 0;
  const { session, testSession } = createSessions({ onRetry: () => retries++ });
  const receivedEvents = [];
  const following = (async () => {
    for await (const event of session.follow()) if (receivedEvents.push(event) && event.type === 'run.ended') break;
  })();
  const asking = session.ask({ text: 'A', route: { account: session.key } });
  const request = await testSession.model.takeNext();
  await waitUntil(() => receivedEvents.length > 0);
  request.streamText('Hel');
  await waitUntil(() => receivedEvents.at(-1).type === 'delta');

  proxy.dropConnections();
  await waitUntil(() => retries >= 2);
  request.sendReply('lo');
  await testSession.waitUntilIdle();
  proxy.restoreTraffic();

  expect((await asking).reply).toEqual({ text: 'Hello' });
  await following;
  expect(receivedEvents.filter(({ type }) => type !== 'delta')).toEqual(await testSession.getEvents());
  expect(receivedEvents.filter(({ type }) => type === 'delta').map(({ text }) => text)).toEqual(['Hel']);
});

test('the example bot, in under 30 lines, posts one reply to two people', async () => {
  expect(readFileSync('examples/bot.mjs', 'utf8').split('\n').length).toBeLessThan(30);
  const bot = new TestProcess(process.execPath, ['examples/bot.mjs', cluster.apis[0].url], {
    env: { STEERQ_TOKEN: token },
  });
  // The model server finds its session in the text.
  const { key, model } = cluster.createSession();

  bot.child.stdin.write(`alice: ${key}\n`);
  (await model.takeNext()).callTools('work');
  const tool = await cluster.tools.getQueue('example-bot').takeNext();
  bot.child.stdin.write('bob: B\n');
  await cluster.createSession('example-bot').waitForEvent('message.received', 2);
  tool.returnResult('done');
  replyWithEcho(await model.takeNext());

  await bot.waitForOutput(/\n/);
  await bot.kill();
  expect(bot.output).toBe('bot: "re: B"\n');
});

test('the built client and transport import nothing of the server, of Node or of the AI SDK', async () => {
  const clientFiles = ['dist/libs/client/src', 'dist/libs/ai-sdk/src'].flatMap((directory) =>
    readdirSync(directory)
      .filter((name) => name.endsWith('.js'))
      .map((name) => `${directory}/${name}`),
  );

  // esbuild follows static and dynamic imports transitively.
  const { metafile } = await build({
    entryPoints: clientFiles,
    bundle: true,
    format: 'esm',
    platform: 'node',
    external: ['eventsource-parser'],
    // The paths of tsconfig.json would resolve `#libs` to the sources, not to the built files.
    tsconfigRaw: {},
    metafile: true,
    outdir: 'unused',
    write: false,
  });

  const importedPaths = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(new Set(importedPaths).difference(new Set(clientFiles))).toEqual(
    new Set([
      'eventsource-parser',
      ...['backoff', 'delta-cursor', 'random-id'].map((name) => `dist/libs/common/src/${name}.js`),
    ]),
  );
});
