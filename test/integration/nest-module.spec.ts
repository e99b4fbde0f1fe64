import { AsyncLocalStorage } from 'node:async_hooks';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Body, Controller, Get, Global, Inject, Injectable, Module, Post, Scope } from '@nestjs/common';
import { APP_GUARD, REQUEST } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { z } from 'zod';
import { AgentTool, SteerqModule, SteerqService } from '#apps/nest';
import { Client } from '#libs/client';
import { EmbeddedServer } from '../../apps/nest/src/embedded-server.ts';
import { ScriptedModel } from '../../apps/nest/src/scripted-model/index.ts';
import { createSessionKey, RedisServer, waitUntil } from '../support/index.ts';
import { ADAPTERS, startHost } from '../support/nest-host.ts';

const TOKEN = 'the-operator-token';
const SENDER = { id: 'customer' };
const requestStore = new AsyncLocalStorage();

@Injectable()
class OrdersRepository {
  findStatus(orderNumber) {
    return `${orderNumber} has shipped`;
  }
}

@Injectable()
class OrderTools {
  constructor(private readonly orders: OrdersRepository) {}

  @AgentTool({
    description: 'Find an order',
    parameters: z.object({ number: z.string().transform((text) => text.toUpperCase()), limit: z.int().default(5) }),
  })
  findOrder({ number, limit }) {
    return `${this.orders.findStatus(number)}, limit ${limit}`;
  }

  @AgentTool({
    name: 'add',
    description: 'Add one',
    parameters: { type: 'object', properties: { value: { type: 'integer' } }, required: ['value'] },
  })
  addOne({ value }, { sessionKey }) {
    return [value + 1, sessionKey];
  }

  @AgentTool({ description: "Read the host's request store" })
  readStore() {
    return requestStore.getStore() ?? 'no store';
  }
}

@Controller()
class HostController {
  @Post('agents')
  echoBody(@Body() body) {
    return body;
  }

  @Get('private')
  getSecret() {
    return 'secret';
  }
}

let redis;
let databaseCount = 0;
/** Workers on one database take each other's runs, so each test has its own. */
const createRedisUrl = () => `${redis.url}/${databaseCount++}`;
const getToolResults = ({ requests }) =>
  requests.at(-1).messages.flatMap(({ role, text }) => (role === 'tool' ? text : []));

beforeAll(async () => {
  redis = await RedisServer.start({ databases: '64' });
});
afterAll(() => redis.stop());

describe.each(Object.keys(ADAPTERS))('on %s', (platform) => {
  let host;
  let session;

  beforeAll(async () => {
    host = await startHost({
      platform,
      redisUrl: createRedisUrl(),
      imports: [SteerqModule.forRoot({ basePath: 'agent/', token: TOKEN })],
      controllers: [HostController],
      providers: [
        OrdersRepository,
        OrderTools,
        { provide: 'alias', useExisting: OrderTools },
        { provide: APP_GUARD, useValue: { canActivate: (context) => context.getHandler().name === 'echoBody' } },
      ],
      configureApp(app) {
        app.useGlobalPipes({ transform: (value) => ({ ...value, isPiped: true }) });
      },
    });
  });
  beforeEach(() => void (session = host.steerq.session(createSessionKey())));
  afterAll(() => host[Symbol.asyncDispose]());

  test('runs injected tools with the arguments that their schemas produce', async () => {
    host.model.addSteps(
      [
        { tool: 'findOrder', args: { number: 'a17' } },
        { tool: 'add', args: { value: 1 } },
        { tool: 'findOrder', args: { number: 17 } },
        { tool: 'add', args: { value: 'one' } },
      ],
      'Done.',
    );

    expect((await session.ask('Where is A17?')).reply).toEqual({ text: 'Done.' });
    expect(getToolResults(host.model)).toEqual([
      'A17 has shipped, limit 5',
      JSON.stringify([2, session.key]),
      expect.stringMatching(/do not fit the schema.*arguments\/number: .*expected string/),
      expect.stringMatching(/do not fit the schema.*arguments\/value must be integer/),
    ]);
    expect(host.model.requests.at(-1).tools.find(({ name }) => name === 'findOrder')).toMatchObject({
      description: 'Find an order',
      parameters: { type: 'object', properties: { number: { type: 'string' } }, required: ['number'] },
    });
  });

  test("keeps the caller's AsyncLocalStorage stores from tools", async () => {
    host.model.addSteps({ tool: 'readStore' }, 'Done.');

    await requestStore.run('another user', () => session.ask('Hello'));

    expect(getToolResults(host.model)).toEqual(['no store']);
  });

  test('steers a run, and streams it in memory and over HTTP to a minted token', async () => {
    const { token } = await host.steerq.mintToken({ session: session.key, sender: SENDER });
    const browser = new Client({ url: `${host.url}/agent`, token });
    const browserSession = browser.session(session.key);
    host.model.addSteps(async () => {
      await browserSession.send('Make it six');
      return { tool: 'readStore' };
    }, 'Six it is.');
    const readUntilRunEnds = async (reader) => {
      const types = [];
      for await (const { type } of reader.follow()) if (types.push(type) && type === 'run.ended') return types;
    };

    const streams = Promise.all([session, browserSession].map(readUntilRunEnds));
    await session.send({ text: 'A table for four', sender: SENDER });

    expect(await streams).toEqual(Array(2).fill(expect.arrayContaining(['messages.steered', 'run.ended'])));
    expect(host.model.requests.at(-1).messages.at(-1)).toEqual({ role: 'user', text: expect.stringContaining('six') });
    await expect(browser.session('other').send('Hello')).rejects.toMatchObject({ status: 403 });
  });

  test("carries a file that is over the host's body limit, an export and an erasure", async () => {
    const mounted = new Client({ url: `${host.url}/agent`, token: TOKEN }).session(session.key);
    const data = new Uint8Array(2_000_000).fill(97);
    host.model.addSteps('Received.');

    const { attachments } = await mounted.ask({
      text: 'A file',
      attachments: [{ name: 'a.bin', mediaType: 'application/octet-stream', data }],
    });
    const file = await session.export();
    await session.erase();
    await session.import(new Blob([file]));

    expect(Buffer.from(await session.attachment(attachments[0].id)).equals(data)).toBe(true);
  });

  test('validates the requests of the service as it does any', async () => {
    await expect(session.send({ text: 'Hello', mode: 'never' })).rejects.toMatchObject({
      status: 400,
      problem: { code: 'invalid' },
    });
  });

  test("authenticates its routes, and leaves the host's routes, guard and pipe alone", async () => {
    const getStatus = async (path, headers) => (await fetch(host.url + path, { headers })).status;
    const authorization = `Bearer ${TOKEN}`;
    const echo = await fetch(`${host.url}/agents`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: '{"a":1}',
    });

    expect(await echo.json()).toEqual({ a: 1, isPiped: true });
    expect(await (await fetch(`${host.url}/private`)).json()).toMatchObject({ statusCode: 403 });
    expect(await getStatus('/agent/v1/sessions')).toBe(401);
    expect(await getStatus('/agent/metrics')).toBe(401);
    expect(await getStatus('/v1/sessions', { authorization })).toBe(404);
    for (const path of ['', '/v1/sessions', '/readyz', '/docs', '/admin/queues'])
      expect([path, await getStatus(`/agent${path}`, { authorization })]).toEqual([path, 200]);
  });

  test.each([
    '/agent//v1/sessions',
    '//agent/v1/sessions',
    '/Agent/v1/sessions',
    '/%61gent/v1/sessions',
    '/agent%2Fv1/sessions',
    '/agentv1/sessions',
    '/agent/%761/sessions',
    '/agent/console/..%2Fv1/sessions',
    '/agent/agent/v1/sessions',
  ])('serves nothing without a credential at %s', async (path) => {
    expect([401, 403, 404]).toContain((await fetch(host.url + path)).status);
  });

  test("logs through the host's logger, without its own modules and routes", () => {
    expect(host.logs).toContainEqual(['log', 'steerq has started {"role":"all","basePath":"/agent"}', 'steerq']);
    expect(host.logs.filter(([, text]) => /Mapped|successfully started/.test(text))).toHaveLength(3);
  });

  test("drains before the host's providers are destroyed, and ends open streams", async () => {
    const order = [];
    const toolCall = Promise.withResolvers();
    const toolResult = Promise.withResolvers();
    @Injectable()
    class SlowTools {
      constructor(private readonly steerq: SteerqService) {}

      @AgentTool({ description: 'Wait' })
      async wait() {
        toolCall.resolve();
        await toolResult.promise;
        await this.steerq.session('audit').send('/status');
        order.push('tool ended');
      }

      onModuleDestroy() {
        order.push('destroyed');
      }
    }
    await using closingHost = await startHost({
      platform,
      redisUrl: createRedisUrl(),
      model: new ScriptedModel([{ tool: 'wait' }, 'Done.']),
      imports: [SteerqModule.forRoot({ basePath: '/agent', token: TOKEN })],
      providers: [SlowTools],
    });
    const { steerq, url } = closingHost;
    const followed = Array.fromAsync(steerq.session('slow').follow()).catch(({ message }) => message);
    await steerq.session('slow').send('Hello');
    await toolCall.promise;
    const stream = await fetch(`${url}/agent/v1/sessions/slow/events`, {
      headers: { authorization: `Bearer ${TOKEN}`, accept: 'text/event-stream' },
    });

    const closed = closingHost[Symbol.asyncDispose]();
    await stream.text();
    toolResult.resolve();
    await closed;

    expect(order).toEqual(['tool ended', 'destroyed']);
    expect(await followed).toMatch(/^steerq has stopped/);
    await expect(steerq.stats()).rejects.toThrow('steerq has stopped');
  });
});

test('splits roles over two instances, which share minted tokens', async () => {
  const redisUrl = createRedisUrl();
  const startRole = (role, providers) =>
    startHost({ redisUrl, providers, imports: [SteerqModule.forRoot({ role, basePath: '/agent', token: TOKEN })] });
  await using api = await startRole('api');
  await using worker = await startRole('worker', [OrdersRepository, OrderTools]);
  worker.model.addSteps({ tool: 'findOrder', args: { number: 'b' } }, 'First.', 'Second.');

  const { token } = await worker.steerq.mintToken({ session: 'shared', sender: SENDER });
  const first = await new Client({ url: `${api.url}/agent`, token }).session('shared').ask('One');
  const second = await worker.steerq.session('shared').ask('Two');

  expect([first.reply.text, second.reply.text]).toEqual(['First.', 'Second.']);
  const getStatus = async (path) =>
    (await fetch(`${worker.url}/agent${path}`, { headers: { authorization: `Bearer ${TOKEN}` } })).status;
  expect(await Promise.all(['/v1/sessions', '/', '/metrics', '/readyz'].map(getStatus))).toEqual([404, 404, 200, 200]);
});

test("mounts nothing by default, adds no process listener, and sits beside the host's BullMQ queue of the same name", async () => {
  const processedJobs = [];
  @Processor('sessions')
  class HostProcessor extends WorkerHost {
    async process({ name }) {
      processedJobs.push(name);
    }
  }
  const redisUrl = createRedisUrl();
  const countListeners = () =>
    ['SIGTERM', 'SIGINT', 'uncaughtException', 'exit'].map((name) => process.listenerCount(name));
  const listenerCounts = countListeners();
  await using host = await startHost({
    redisUrl,
    model: new ScriptedModel(['Hello.']),
    imports: [
      BullModule.forRoot({ connection: { url: redisUrl } }),
      BullModule.registerQueue({ name: 'sessions' }),
      SteerqModule.forRoot({ config: { messages: { inbound: { debounceMs: 10 } } } }),
    ],
    providers: [HostProcessor],
  });

  await host.app.get(getQueueToken('sessions')).add('host job', {});

  expect((await host.steerq.session('a').ask('Hello')).status).toBe('answered');
  await waitUntil(() => processedJobs.length > 0);
  expect(processedJobs).toEqual(['host job']);
  expect(countListeners()).toEqual(listenerCounts);
  expect((await fetch(`${host.url}/healthz`)).status).toBe(404);
  await expect(host.steerq.mintToken({ session: 'a', sender: SENDER })).rejects.toThrow('Set `token` or STEERQ_TOKEN');
  expect((await host.steerq.session('b').ask('Hello')).status).toBe('failed');
  expect(host.logs).toContainEqual([
    'error',
    expect.stringContaining('no step left for call 2'),
    expect.any(String),
    'steerq',
  ]);
});

test("gives each agent its tools and injected instructions, and works in the host's own start hooks", async () => {
  @Injectable()
  class Greeter {
    constructor(private readonly steerq: SteerqService) {}

    async onModuleInit() {
      await this.steerq.session('greeting').ask({ text: 'Hello', agent: 'sales' });
    }

    describeRun({ sessionKey }, agentName) {
      return `${agentName} in ${sessionKey}`;
    }

    @AgentTool({ description: 'Refund', agents: ['support'] })
    refund() {}
  }
  @Global()
  @Module({ providers: [Greeter], exports: [Greeter] })
  class GreeterModule {}
  const createOptions = (greeter) => ({
    config: { agents: { sales: { instructions: 'Sell ${literally}.' }, support: {} } },
    instructions: (run, agentName) => greeter.describeRun(run, agentName),
  });
  await using host = await startHost({
    model: new ScriptedModel(['One.', 'Two.']),
    imports: [GreeterModule, SteerqModule.forRootAsync({ inject: [Greeter], useFactory: createOptions })],
  });

  await host.steerq.session('help').ask({ text: 'Hello', agent: 'support' });

  expect(host.model.requests).toMatchObject([
    { instructions: 'Sell ${literally}.\n\nsales in greeting', tools: [] },
    { instructions: 'support in help', tools: [{ name: 'refund' }] },
  ]);
});

test('requests no approval for arguments that a Standard Schema rejects, and does not run their call', async () => {
  const refundedAmounts = [];
  const validatedAmounts = new Set();
  // 2 becomes valid once 3 has been validated, as it may when a refinement reads a database.
  const isRefundable = async (amount) => validatedAmounts.add(amount).has(3) || amount !== 2;
  @Injectable()
  class RefundTools {
    @AgentTool({ description: 'Refund', parameters: z.object({ amount: z.int().positive().refine(isRefundable) }) })
    refund({ amount }) {
      refundedAmounts.push(amount);
      return 'refunded';
    }
  }
  await using host = await startHost({
    redisUrl: createRedisUrl(),
    model: new ScriptedModel([[-1, 2, 3].map((amount) => ({ tool: 'refund', args: { amount } })), 'Done.']),
    imports: [SteerqModule.forRoot({ config: { tools: { approval: ['refund'] } } })],
    providers: [RefundTools],
  });
  const session = host.steerq.session('refunds');

  const { id } = await session.send('Refund me');
  const approvals = await waitUntil(async () => {
    const { approvals: pendingApprovals } = await session.info();
    return pendingApprovals?.length > 0 && pendingApprovals;
  });
  expect(approvals.map(({ args }) => args)).toEqual([{ amount: 3 }]);
  await session.approve(approvals[0]);
  await session.wait(id);

  expect(refundedAmounts).toEqual([3]);
  expect(getToolResults(host.model)).toEqual([
    ...Array(2).fill(expect.stringMatching(/do not fit the schema.*arguments\/amount/)),
    'refunded',
  ]);
});

describe('a token that the host mints', () => {
  const ACCESS_KEY = 'the-secret-of-the-shop';
  let resources;
  let host;
  const createClient = (token) => new Client({ url: `${host.url}/agent`, token });
  const sendAsBrowser = async (claims) => {
    const { token } = await host.steerq.mintToken({ sender: SENDER, ...claims });
    return createClient(token).session(claims.session).send('Hello');
  };

  beforeAll(async () => {
    resources = new AsyncDisposableStack();
    // `overrideModel` would remove the webhook. The api role calls no model and delivers nothing.
    const config = {
      access: { keys: { shop: { secret: ACCESS_KEY, prefix: 'shop:' } } },
      channels: { webhook: { url: 'http://127.0.0.1:1/replies', secret: `whsec_${'a'.repeat(32)}` } },
    };
    const options = { role: 'api', basePath: '/agent', token: TOKEN, redisUrl: createRedisUrl(), config };
    const module = await Test.createTestingModule({ imports: [SteerqModule.forRoot(options)] }).compile();
    const app = resources.adopt(module.createNestApplication(), (application) => application.close());
    await app.listen(0, '127.0.0.1');
    host = { url: await app.getUrl(), steerq: app.get(SteerqService) };
  });
  afterAll(() => resources.disposeAsync());

  test.each([
    [' Acme ', 'acme'],
    [undefined, 'default'],
  ])('with the tenant %j gives its session the tenant %j', async (tenant, expected) => {
    await sendAsBrowser({ session: expected, tenant });

    expect((await host.steerq.session(expected).info()).tenant).toBe(expected);
  });

  test('cannot have a blank tenant, and a key cannot name any', async () => {
    const claims = { session: 'shop:1', sender: SENDER };

    await expect(host.steerq.mintToken({ ...claims, tenant: ' ' })).rejects.toMatchObject({ status: 400 });
    await expect(createClient(ACCESS_KEY).mintToken({ ...claims, tenant: 'acme' })).rejects.toMatchObject({
      status: 403,
    });
  });

  test("claims a webhook's route for its tenant", async () => {
    const route = { channel: 'webhook', chat: 'first' };

    await expect(sendAsBrowser({ session: 'routed', route: { ...route, chat: 'second' } })).resolves.toHaveProperty(
      'id',
    );
    await expect(sendAsBrowser({ session: 'claimant', route, tenant: 'acme' })).resolves.toHaveProperty('id');
    await expect(sendAsBrowser({ session: 'rival', route, tenant: 'rival' })).rejects.toThrow('another tenant');
  });
});

test('overrideModel replaces the model of the STEERQ_MODEL_ variables beside named agents', async () => {
  using resources = new DisposableStack();
  for (const [name, value] of [
    ['STEERQ_MODEL_BASE_URL', 'http://127.0.0.1:1/v1'],
    ['STEERQ_MODEL_NAME', 'production'],
  ]) {
    process.env[name] = value;
    resources.defer(() => delete process.env[name]);
  }
  await using host = await startHost({
    redisUrl: createRedisUrl(),
    model: new ScriptedModel(['Scripted.']),
    imports: [SteerqModule.forRoot({ config: { agents: { sales: {} }, worker: { shutdownGraceMs: 1 } } })],
  });

  const { reply } = await host.steerq.session('a').ask('Hello', { signal: AbortSignal.timeout(10_000) });

  expect(reply.text).toBe('Scripted.');
});

test("names the cause when a parser of the host's own Express instance has read a mounted request's body", async () => {
  const adapter = new ADAPTERS.express();
  adapter.useBodyParser('json', false);
  await using host = await startHost({
    adapter,
    redisUrl: createRedisUrl(),
    imports: [SteerqModule.forRoot({ basePath: '/agent', token: TOKEN })],
  });

  const response = await fetch(`${host.url}/agent/v1/sessions/a/messages`, {
    method: 'POST',
    headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
    body: '{"text":"Hello"}',
    signal: AbortSignal.timeout(10_000),
  });

  expect(response.status).toBe(500);
  expect(host.logs.flat().join()).toContain('Register body parsers on the Nest application');
});

// The order depends on `Module.distance`, which is internal to Nest.
test('starts after, and stops before, a root, a nested and a global module that it does not depend on', async () => {
  const order = [];
  const createModule = (name, imports) => {
    @Module({ imports })
    class HostModule {
      onApplicationBootstrap = () => order.push(name);
      onModuleDestroy = () => order.push(name);
    }
    return HostModule;
  };
  const steerqModule = createModule('nested', [SteerqModule.forRoot({})]);
  const host = await startHost({
    redisUrl: createRedisUrl(),
    imports: [createModule('root', [steerqModule, { module: createModule('global'), global: true }])],
    configureApp(app) {
      const server = app.get(EmbeddedServer);
      for (const hookName of ['onApplicationBootstrap', 'onModuleDestroy']) {
        const hook = server[hookName].bind(server);
        server[hookName] = () => order.push('steerq') && hook();
      }
    },
  });

  await host[Symbol.asyncDispose]();

  expect(order).toEqual(['global', 'nested', 'root', 'steerq', 'steerq', 'root', 'nested', 'global']);
});

describe('the start fails', () => {
  const createProvider = (options, scope) => {
    @Injectable({ scope })
    class Tools {
      @AgentTool({ description: 'Example', ...options })
      runTool() {}
    }
    return Tools;
  };
  @Injectable()
  class RequestTools {
    constructor(@Inject(REQUEST) readonly request) {}

    @AgentTool({ description: 'Example' })
    runTool() {}
  }

  test.each([
    [{ basePath: '/agent' }, 'Mounting steerq at /agent needs the operator token'],
    [{ basePath: '/', token: TOKEN }, 'cannot be "/"'],
    [{ basePath: '/a/../b', token: TOKEN }, 'The option `basePath` must be a URL path'],
    [{ token: 'short' }, 'at least 16 characters'],
    [{ role: 'boss' }, /Bad options of SteerqModule.*at role/s],
    [{ redis: 'redis://127.0.0.1:1' }, 'Unrecognized key: "redis"'],
    [{ config: { worker: { concurrency: 0 } } }, /Bad configuration in the option `config`.*worker\.concurrency/s],
    [{ config: 'missing.json5' }, 'Cannot read the configuration file missing.json5'],
  ])('for the options %j', async (options, expected) => {
    await expect(startHost({ imports: [SteerqModule.forRoot(options)] })).rejects.toThrow(expected);
  });

  test.each([
    [
      'a request-scoped provider',
      [createProvider({}, Scope.REQUEST)],
      'Tools has an @AgentTool() method, so it must be a singleton',
    ],
    ['a transient provider', [createProvider({}, Scope.TRANSIENT)], 'must be a singleton'],
    ['a provider that injects the request', [RequestTools], 'RequestTools has an @AgentTool() method'],
    ['an unknown agent', [createProvider({ agents: ['sale'] })], 'Tools.runTool: there is no agent "sale"'],
    [
      'a schema with no JSON form',
      [createProvider({ parameters: z.object({ at: z.date() }) })],
      'Tools.runTool: parameters: Date',
    ],
    [
      'a schema of no object',
      [createProvider({ parameters: z.string() })],
      'Bad tool "runTool" in the application: parameters.type',
    ],
    ['two tools of one name', [createProvider(), createProvider()], 'another tool has the same name'],
  ])('for %s', async (_description, providers, expected) => {
    const imports = [SteerqModule.forRoot({})];

    await expect(startHost({ redisUrl: createRedisUrl(), imports, providers })).rejects.toThrow(expected);
  });

  test('for a second import', async () => {
    const imports = [SteerqModule.forRoot({}), SteerqModule.forRoot({ role: 'api' })];

    await expect(startHost({ imports })).rejects.toThrow('SteerqModule is imported twice');
  });
});

test('rejects a call before the application initializes', async () => {
  const module = await Test.createTestingModule({ imports: [SteerqModule.forRoot({})] }).compile();

  await expect(module.get(SteerqService).stats()).rejects.toThrow('Call app.init() first');
});
