// The manual's Nest module, as written, in processes of its own.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { Client } from '#libs/client';
import { createSessionKey, ModelServer, RedisServer, TestProcess, waitUntil } from '../support/index.ts';

const TOKEN = 'the-operator-token';
const OK = { code: 0, signal: null };
const COMPILER_FLAGS =
  '--ignoreConfig --strict --module nodenext --experimentalDecorators --emitDecoratorMetadata --skipLibCheck --types node';

const findCodeBlock = (page, text) =>
  [...readFileSync(page, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].find(([, code]) => code.includes(text))[1];

const SOURCES = {
  'app.module.ts': findCodeBlock('docs/nest.md', 'SteerqModule'),
  'app.test.ts': findCodeBlock('docs/nest.md', 'overrideModel'),
  'orders.service.ts': `
    export class OrdersService {
      find(number: string) {
        // Longer than a lease, so that only the watchdog keeps the run.
        if (number === 'blocking') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5000);
        return { number, status: 'shipped' };
      }
    }`,
  'main.ts': `
    import { NestFactory } from '@nestjs/core';
    import { AppModule } from './app.module.js';
    const app = await NestFactory.create(AppModule, { bufferLogs: true });
    app.setGlobalPrefix('api');
    await app.listen(0, '127.0.0.1');
    // Unlike enableShutdownHooks, this leaves the exit to the event loop.
    process.once('SIGTERM', () => void app.close());
    console.log('listening on', await app.getUrl());`,
};

const model = new ModelServer();
const processes = [];
let directory;
let redis;

beforeAll(async () => {
  // Inside the package, so that `steerq/nest` resolves.
  mkdirSync('.data', { recursive: true });
  directory = resolve(mkdtempSync('.data/nest-'));
  for (const [name, source] of Object.entries(SOURCES)) writeFileSync(join(directory, name), source);
  const tsc = [resolve('node_modules/typescript/bin/tsc'), ...COMPILER_FLAGS.split(' '), ...Object.keys(SOURCES)];
  const compiled = promisify(execFile)(process.execPath, tsc, { cwd: directory }).catch(({ stdout }) => {
    throw new Error(stdout);
  });
  [redis] = await Promise.all([RedisServer.start(), model.start(), compiled]);
}, 120_000);
afterEach(() => Promise.all(processes.splice(0).map((host) => host.kill())));
afterAll(async () => {
  await Promise.all([redis.stop(), model.stop()]);
  rmSync(directory, { recursive: true, maxRetries: 5 });
});

function startProgram(file, env) {
  const modelVariables = { STEERQ_MODEL_BASE_URL: model.baseUrl, STEERQ_MODEL_NAME: 'gated' };
  const options = { cwd: directory, env: { PATH: process.env.PATH, STEERQ_TOKEN: TOKEN, ...modelVariables, ...env } };
  processes.push(new TestProcess(process.execPath, [file], options));
  return processes.at(-1);
}

async function startHost(env = { STEERQ_REDIS_URL: redis.url }) {
  const host = startProgram('main.js', env);
  const [, url] = await host.waitForOutput(/listening on (\S+)\n/);
  return { host, url, client: new Client({ url: `${url}/agent`, token: TOKEN }) };
}

test("the manual's module has under 20 lines, and its test passes on it", async () => {
  const program = startProgram('app.test.js');

  expect(SOURCES['app.module.ts'].trimEnd().split('\n').length).toBeLessThan(20);
  expect([await program.waitForExit(), program.output]).toEqual([OK, '']);
});

test('finishes its run at shutdown, with a stream open, and leaves nothing that keeps the process alive', async () => {
  const { host, url, client } = await startHost({});
  const key = createSessionKey();
  const stream = new AbortController();
  const answered = client.session(key).ask(`Where is order 17? ${key}`);
  const followed = Array.fromAsync(client.session(key).follow({ signal: stream.signal }));
  (await model.getQueue(key).takeNext()).callTools({ name: 'findOrder', args: { number: '17' } });
  const request = await model.getQueue(key).takeNext();

  const exited = host.terminate();
  await waitUntil(async () => (await fetch(`${url}/agent/readyz`)).status === 503);
  request.sendReply('It has shipped.');

  expect(request.results).toEqual(['{"number":"17","status":"shipped"}']);
  expect((await answered).reply.text).toBe('It has shipped.');
  expect(await exited).toEqual(OK);
  expect(host.output).toMatch(/\[steerq\].*steerq has started/);
  expect(host.output).not.toMatch(/Mapped|ERROR|"level"/);
  stream.abort();
  await followed;
});

test('leaves nothing that keeps the process alive when it abandons a run during a Redis outage', async () => {
  const configFile = join(directory, 'steerq.json5');
  writeFileSync(configFile, '{ worker: { shutdownGraceMs: 1 } }');
  await using resources = new AsyncDisposableStack();
  resources.defer(() => rmSync(configFile));
  const ownRedis = resources.adopt(await RedisServer.start(), (server) => server.stop());
  const { host, client } = await startHost({ STEERQ_REDIS_URL: ownRedis.url });
  const key = createSessionKey();
  await client.session(key).send(`Hello ${key}`);
  const request = await model.getQueue(key).takeNext();
  await ownRedis.kill();
  request.sendReply('Hello.');

  expect(await host.terminate()).toEqual(OK);
});

test("keeps a run whose tool blocks the event loop, and resumes a killed host's run on another", async () => {
  const first = await startHost();
  const key = createSessionKey();
  const { id } = await first.client.session(key).send(`Where is my order? ${key}`);
  const request = await model.getQueue(key).takeNext();
  const second = await startHost();

  request.callTools({ name: 'findOrder', args: { number: 'blocking' } });
  const afterBlock = await model.getQueue(key).takeNext();
  await first.host.waitForOutput(/\[steerq\].*The event loop is blocked.*findOrder/);
  await first.host.kill();
  const resumed = await model.getQueue(key).takeNext();
  resumed.sendReply('It has shipped.');

  expect([afterBlock.results, resumed.results]).toEqual(Array(2).fill(['{"number":"blocking","status":"shipped"}']));
  expect((await second.client.session(key).wait(id)).status).toBe('answered');
});
