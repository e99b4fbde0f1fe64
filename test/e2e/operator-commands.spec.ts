import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { replyWithEcho, GATED_TOOLS, listenOnLoopback, SteerqProcess } from '../support/index.ts';
import { ResponsesServer } from '../support/responses-server.ts';
import { useCluster } from '../support/use-cluster.ts';

const TOKEN = 'an-operator-token-for-this-test';
const ODD = '\x1b[2J\x9b\u202e';

const cluster = useCluster({ apis: 1, workers: 1, env: { STEERQ_TOKEN: TOKEN }, redis: { appendfsync: 'always' } });
const dir = mkdtempSync(join(tmpdir(), 'steerq-commands-'));
afterAll(() => rmSync(dir, { recursive: true }));

async function runSteerq(args, { env, input } = {}) {
  const program = new SteerqProcess(args, { STEERQ_TOKEN: TOKEN, ...env });
  program.child.stdin.end(input);
  const { code } = await program.waitForExit();
  return { code, output: program.output };
}

const runRemoteCommand = (args, options) => runSteerq([...args, '--url', cluster.api.getNextUrl()], options);
const toSuccessResult = (output) => ({ code: 0, output });
const toFailureResult = (message) => ({ code: 1, output: `steerq: ${message}\n` });

async function createAnsweredSession(text, key) {
  const session = cluster.createSession(key);
  session.model.setHandler(replyWithEcho);
  await session.ask(text, { id: 'm1' });
  await session.waitUntilIdle();
  return session;
}

describe('sessions', () => {
  it('lists the latest first, with keys as text', async () => {
    const [odd, paused] = [cluster.createSession(`listed ${ODD}`), cluster.createSession('listed too')];
    await odd.ask('/status');
    await cluster.api.sendRequest('POST', `${paused.path}/pause`);

    const [table, first, none, filtered] = await Promise.all([
      runRemoteCommand(['sessions', '--search', 'LISTED']),
      runRemoteCommand(['sessions', '--search', 'listed', '--limit', '1', '--json']),
      runRemoteCommand(['sessions', '--search', 'nothing']),
      runRemoteCommand([
        'sessions',
        '--search',
        'listed',
        '--status',
        'paused',
        '--tenant',
        'default',
        '--agent',
        'default',
      ]),
    ]);

    expect(table.output.replace(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/gm, 'TIME').split('\n')).toEqual([
      'LAST ACTIVITY (UTC)  STATE        WAITING  TASKS  NEXT DUE (UTC)       KEY',
      'TIME  paused             0      0  -                    listed too',
      'TIME  idle               0      0  -                    listed �[2J��',
      '',
    ]);
    expect(JSON.parse(first.output)).toEqual({
      sessions: [{ key: paused.key, state: 'idle', waiting: 0, paused: true, lastActivityAt: expect.any(Number) }],
      more: true,
    });
    expect(none).toEqual(toSuccessResult('No session matches.\n'));
    expect(filtered.output.match(/listed.*/g)).toEqual([paused.key]);
  });

  it('says how to get past a 401', async () => {
    const { code, output } = await runRemoteCommand(['sessions'], { env: { STEERQ_TOKEN: '' } });
    expect([code, output.split('\n')[1]]).toEqual([1, "Set STEERQ_TOKEN to the service's token."]);
  });
});

describe('inspect', () => {
  it('tells what happened to a message, in words and in JSON', async () => {
    const session = await createAnsweredSession(`Hi${ODD}`);
    const [worker] = (await session.waitForEvent('run.started')).owner.split('.');

    const [words, json, missing] = await Promise.all([
      runRemoteCommand(['inspect', session.key]),
      runRemoteCommand(['inspect', session.key, '--json']),
      runRemoteCommand(['inspect', 'nobody']),
    ]);

    const text = String.raw`Hi\u001b[2J\u009b\u202e`;
    expect(words.output.replace(/^\d.*\(UTC\)\n| {2}\d\d:\d\d:\d\d\.\d{3}/gm, '').split('\n')).toEqual([
      `Session "${session.key}": idle, 0 waiting, mode steer`,
      `  1  #1       arrives (id m1, steer, on ${session.key}): "${text}"`,
      `  2  run 1    starts for #1 (worker ${worker})`,
      `  3  run 1    replies to #1: "re: ${text}"`,
      '  4  #1       is answered',
      '  5  run 1    reaches a boundary',
      '  6  run 1    ends completed',
      '= 1 run for 1 message: 1 answered',
      '',
    ]);
    expect(JSON.parse(json.output)).toEqual({ ...(await session.getView()), events: await session.getEvents() });
    expect(json.output).toMatch(/^[ -~]+\n$/);
    expect(missing).toEqual(toFailureResult('There is no session "nobody". `steerq sessions` lists those there are.'));
  });
});

describe('export and import', () => {
  it('copy a session through a file, and replace neither a file nor a session', async () => {
    const [session, copy] = [await createAnsweredSession('Hi'), cluster.createSession()];
    const file = join(dir, 'session.ndjson');

    const exported = await runRemoteCommand(['export', session.key, '--output', file, '--json']);
    const { size: bytes, mode } = statSync(file);
    expect([JSON.parse(exported.output), mode & 0o777]).toEqual([{ key: session.key, file, bytes }, 0o600]);

    expect(
      await Promise.all([
        runRemoteCommand(['import', file, '--session', copy.key]),
        runRemoteCommand(['import', file]),
        runRemoteCommand(['export', session.key, '-o', file]),
      ]),
    ).toEqual([
      toSuccessResult(`Imported "${copy.key}", with 6 events.\n`),
      toFailureResult(`The session "${session.key}" exists. Erase it, or use another key.`),
      toFailureResult(`Cannot write ${file}: it exists already.`),
    ]);
    expect(await copy.getEvents()).toEqual(await session.getEvents());
  });

  it('restore one under its own key through a pipe, even as an editor saved it', async () => {
    const session = await createAnsweredSession(`Hi${ODD}`);
    const events = await session.getEvents();
    const { output } = await runRemoteCommand(['export', session.key]);
    await cluster.api.sendRequest('DELETE', session.path);

    const imported = await runRemoteCommand(['import', '-', '--json'], {
      input: `\ufeff${output.replaceAll('\n', '\r\n')}`,
    });

    expect(output).toMatch(/^([ -~]+\n)+$/);
    expect([JSON.parse(imported.output), await session.getEvents()]).toEqual([{ key: session.key, seq: 6 }, events]);
  });

  it('name what is wrong with a file', async () => {
    const missing = join(dir, 'missing');
    expect(
      await Promise.all([runRemoteCommand(['import', '-'], { input: 'Hi' }), runRemoteCommand(['import', missing])]),
    ).toEqual([
      toFailureResult('This is not a file from `steerq export`: its first line names no session.'),
      toFailureResult(`Cannot read ${missing}: ENOENT: no such file or directory, open '${missing}'`),
    ]);
  });
});

describe('doctor', () => {
  const SECRET = 'a-secret-of-this-test';
  const getHost = (url) => new URL(url).host;
  let files = 0;

  function runDoctor(config, flags = [], STEERQ_REDIS_URL = cluster.redis.url) {
    const file = join(dir, `config-${++files}.json`);
    writeFileSync(file, JSON.stringify(config));
    return runSteerq(['doctor', '--config', file, ...flags], { env: { STEERQ_REDIS_URL } });
  }

  beforeAll(() =>
    cluster.model.getQueue('').setHandler((request) => {
      if (request.body.model === 'truncating') request.reportUsage(Math.min(request.userTexts[0].length, 4096), 1);
      if (request.body.model === 'locked') request.sendError(401, {}, `Bad key ${SECRET}`);
      else request.sendReply('ready');
    }),
  );

  it('passes a sound set-up', async () => {
    const config = JSON.parse(readFileSync(cluster.configFile, 'utf8'));

    const { code, output } = await runDoctor(config, ['--url', cluster.api.getNextUrl()]);

    expect([code, ...output.replace(/version [\d.]+/, 'version N').split('\n')]).toEqual([
      0,
      'ok    config: It is valid.',
      `ok    redis: ${getHost(cluster.redis.url)} is version N, and persists acknowledged writes.`,
      'ok    agent default: The native runtime loads, with 7 tools.',
      `ok    model: gated answers at ${getHost(cluster.model.url)}.`,
      'ok    service: It has 1 worker and no backlog.',
      '',
    ]);
  });

  it('warns of a model that silently truncates prompts', async () => {
    const { output } = await runDoctor({ model: { baseUrl: cluster.model.baseUrl, name: 'truncating' } });

    expect(output).toContain('warn  model: truncating silently truncates a prompt to about 4096 tokens.');
  });

  it('finds every fault in one go, says how to fix each, and shows no secret', async () => {
    const { baseUrl } = cluster.model;
    const config = {
      model: { baseUrl, name: 'locked', apiKey: SECRET, fallback: { baseUrl, name: 'spare' } },
      agents: {
        sales: { model: { baseUrl: cluster.model.url, name: 'gated' }, tools: { module: GATED_TOOLS } },
        support: { tools: { module: './missing.mjs' } },
      },
    };

    const { code, output } = await runDoctor(
      config,
      ['--json'],
      cluster.redis.url.replace('//', `//nobody:${SECRET}@`),
    );

    const { healthy, findings } = JSON.parse(output);
    expect([code, healthy, output.includes(SECRET)]).toEqual([1, false, false]);
    expect(findings.map(({ check, status, fix }) => [check, status, fix])).toEqual([
      ['config', 'ok', undefined],
      ['redis', 'fail', 'Put the right user and password in STEERQ_REDIS_URL: redis://USER:PASSWORD@host.'],
      ['agent default', 'ok', undefined],
      ['agent sales', 'ok', undefined],
      ['agent support', 'fail', 'Correct agents.support.tools or agents.support.runtime. Until then no worker starts.'],
      ['model', 'fail', 'Set model.apiKey to a key that the provider knows.'],
      ['model.fallback', 'ok', undefined],
      ['agents.sales.model', 'fail', expect.stringContaining('agents.sales.model.baseUrl (it usually ends in /v1)')],
    ]);
  });

  it("asks a model as its agent's runtime will, and not at all if none will", async () => {
    const responses = new ResponsesServer();
    await responses.start();
    responses
      .getQueue('')
      .setHandler((request) => (request.body.model === 'locked' ? request.sendError(401) : request.sendReply('ready')));
    const createCodexConfig = (model) => ({ runtime: { kind: 'codex' }, model });
    const { baseUrl } = responses;
    const config = {
      ...createCodexConfig({ baseUrl, name: 'gated' }),
      agents: {
        locked: createCodexConfig({ baseUrl, name: 'locked' }),
        query: createCodexConfig({ baseUrl: `${baseUrl.replace('//', '//user:password@')}?version=1`, name: 'gated' }),
        lost: createCodexConfig({ baseUrl: responses.url, name: 'gated' }),
        own: { runtime: { kind: 'module', module: './missing.mjs' }, model: { baseUrl, name: 'unused' } },
      },
    };

    const { output } = await runDoctor(config, ['--json']).finally(() => responses.stop());

    const models = JSON.parse(output).findings.filter(({ check }) => check.endsWith('model'));
    expect(models.map(({ check, status, detail }) => [check, status, detail])).toEqual([
      ['model', 'ok', `gated answers the Responses API at ${getHost(baseUrl)}.`],
      ['agents.locked.model', 'fail', 'The model refused the API key (HTTP 401).'],
      ['agents.query.model', 'ok', `gated answers the Responses API at ${getHost(baseUrl)}.`],
      ['agents.lost.model', 'fail', expect.stringContaining('Codex needs the Responses API')],
    ]);
  });

  it('asks each platform who its bot is, and sends nothing else', async () => {
    const requests = [];
    const answers = {
      '/bot1:good/getMe': [200, { ok: true, result: { id: 1, username: 'example_bot' } }],
      [`/bot1:${SECRET}/getMe`]: [401, { ok: false, error_code: 401, description: 'Unauthorized' }],
    };
    const server = createServer(({ url }, response) => {
      requests.push(url);
      const [status, body] = answers[url] ?? [404, {}];
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    });
    const apiRoot = `http://127.0.0.1:${await listenOnLoopback(server)}`;
    const telegram = [
      { account: 'good', token: '1:good', apiRoot, allowFrom: ['1'] },
      { account: 'closed', token: '1:good', apiRoot },
      { account: 'revoked', token: `1:${SECRET}`, apiRoot },
    ];
    const webhook = [
      { url: `${apiRoot}/hook`, secret: `whsec_${'a'.repeat(32)}` },
      { account: 'short', url: `${apiRoot}/hook`, secret: `whsec_${'a'.repeat(16)}` },
    ];

    const { code, output } = await runDoctor({ channels: { telegram, webhook } }).finally(() => server.close());

    expect([code, ...output.slice(output.indexOf('ok    channel')).split('\n')]).toEqual([
      1,
      'ok    channel telegram.good: It is the bot example_bot.',
      'warn  channel telegram.closed: It is the bot example_bot, and nobody may write to it.',
      '      Fix: Add ids to channels.telegram.allowFrom. Write to the running bot, and its log names yours.',
      'fail  channel telegram.revoked: Telegram returned HTTP 401: Unauthorized',
      "      Fix: Set channels.telegram.token to the bot's current token.",
      `ok    channel webhook: ${getHost(apiRoot)} accepts connections.`,
      'warn  channel webhook.short: Its secret has 12 bytes, and Standard Webhooks requires at least 24.',
      '      Fix: Set channels.webhook.secret to the output of: echo whsec_$(openssl rand -base64 32)',
      '',
    ]);
    expect(new Set(requests)).toEqual(new Set(Object.keys(answers)));
  });

  it('fails an MCP server that cannot be started', async () => {
    const { code, output } = await runDoctor({ tools: { mcp: { crm: { command: 'no-such-program' } } } });

    expect(code).toBe(1);
    expect(output).toMatch(/^fail {2}agent default: Cannot use the MCP server tools\.mcp\.crm: ENOENT/m);
  });

  it('only warns of risks', async () => {
    const redis = new Redis(cluster.redis.url);
    await redis.config('SET', 'appendfsync', 'everysec');
    const { code, output } = await runDoctor({ redis: { acceptDataLoss: true } });
    await redis.config('SET', 'appendfsync', 'always').finally(() => redis.disconnect());

    expect([code, ...output.split('\n').slice(1, 4)]).toEqual([
      0,
      expect.stringMatching(/^warn {2}redis: .*has "appendfsync everysec"/),
      expect.stringMatching(/^ {6}Fix: /),
      'warn  agent default: No model is configured, so the scripted demo model answers.',
    ]);
    expect(output).toMatch(/"appendfsync always".*^warn {2}risk: With redis\.acceptDataLoss/ms);
  });

  it('stops at a bad configuration', async () => {
    const { code, output } = await runDoctor({ modle: {} });
    expect([code, ...output.split('\n')]).toEqual([
      1,
      expect.stringMatching(/^fail {2}config: Bad configuration in /),
      '        modle: unknown key; did you mean "model"?',
      '      Fix: Correct it and run this again: the other checks need it.',
      '',
    ]);
  });
});

describe('retry', () => {
  const postRetry = (session, id) => cluster.api.sendRequest('POST', `${session.path}/messages/${id}/retry`);

  async function createFailedSession(fields = {}) {
    const session = cluster.createSession();
    session.model.setHandler((request) => request.sendError(401));
    await session.ask('A', { id: 'm1', ...fields });
    await session.waitUntilIdle();
    session.model.setHandler(replyWithEcho);
    return session;
  }

  it('retries each failed message once from the command line', async () => {
    const sessions = [await createFailedSession(), await createFailedSession()];
    const runRetry = (...args) => runRemoteCommand(['retry', '--since', '1h', ...args]);

    const [dryRun, otherCode] = await Promise.all([runRetry('--dry-run', '--json'), runRetry('--code', 'budget')]);
    const first = await runRetry('--code', 'model-auth');
    const second = await runRetry('--code', 'model-auth');

    expect(JSON.parse(dryRun.output).failures.slice(-2)).toMatchObject(
      sessions.map(({ key }) => ({ session: key, code: 'model-auth', messageIds: ['m1'] })),
    );
    const noRetries = toSuccessResult('Retried 0 messages in 0 sessions.\n');
    expect([otherCode, first, second]).toEqual([
      noRetries,
      toSuccessResult('Retried 2 messages in 2 sessions.\n'),
      noRetries,
    ]);
  });

  it('answers concurrent requests with one new message, whose text the model sees once', async () => {
    const route = { channel: 'web', chat: 'c1' };
    const session = await createFailedSession({ route });

    const responses = await Promise.all([1, 2, 3].map(() => postRetry(session, 'm1')));
    const retry = await session.waitForFinalStatus(responses[0].body);

    expect(responses.map(({ status, body }) => [status, body.id])).toEqual(Array(3).fill([202, retry.id]));
    expect(retry).toMatchObject({ status: 'answered', retryOf: 'm1', text: 'A', route });
    expect(session.model.all.at(-1).userTexts).toEqual(['A', expect.stringContaining('I am asking again')]);
    expect([(await postRetry(session, retry.id)).status, (await postRetry(session, 'unknown')).status]).toEqual([
      409, 404,
    ]);
  });

  it("takes /retry only for the sender's own failed run on that route", async () => {
    const origin = { sender: { id: 'u1' }, route: { chat: 'c1' } };
    const session = await createFailedSession(origin);

    const notices = [];
    for (const overrides of [{ sender: { id: 'u2' } }, { route: { chat: 'c2' } }, { id: 'r' }, { id: 'r' }, {}])
      notices.push((await session.ask('/retry', { ...origin, ...overrides })).notice.text);
    await session.waitUntilIdle();

    const [none, retrying] = ['You have no failed message to retry here.', 'Retrying your message.'];
    expect(notices).toEqual([none, none, retrying, retrying, none]);
    expect((await session.getEventsByType('run.ended')).map(({ outcome }) => outcome)).toEqual(['failed', 'completed']);
  });
});
