import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { Client } from '#libs/client';
import {
  Cluster,
  replyWithEcho,
  isProcessAlive,
  TestProcess,
  findStablePort,
  SteerqProcess,
  waitUntil,
} from '../support/index.ts';

const OK = { code: 0, signal: null };
const FAILED = { code: 1, signal: null };

let dir;
let started;

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'steerq-cli-'));
  started = [];
});

afterEach(async () => {
  await Promise.all(started.map((program) => program.kill()));
  rmSync(dir, { recursive: true, maxRetries: 5 });
});

function spawnSteerq(args, env) {
  started.push(new SteerqProcess(args, { STEERQ_DATA_DIR: dir, USER: 'me', ...env }));
  return started.at(-1);
}

async function getFailureOutput(args, env) {
  const program = spawnSteerq(args, env);
  expect(await program.waitForExit()).toEqual(FAILED);
  return program.output;
}

const getChildPids = ({ pid }) =>
  execFileSync('ps', ['-A', '-o', 'ppid=,pid='], { encoding: 'utf8' })
    .split('\n')
    .map((row) => row.trim().split(/\s+/).map(Number))
    .flatMap(([parent, child]) => (parent === pid ? child : []));

describe('bad input', () => {
  test.each([
    [['serve', '--port', '70000'], /'--port <port>' argument '70000' is invalid\. Use a whole number from 0 to 65535/],
    [['serve', '--role', 'boss'], /'boss' is invalid\. Use one of: all, api, worker/],
    [['serve', '--host', ''], /'--host <host>' argument '' is invalid\. It must not be blank/],
    [['serve', '--prot', '1'], /unknown option '--prot'\n\(Did you mean --port\?\)/],
    [['sevre'], /unknown command 'sevre'\n\(Did you mean serve\?\)/],
    [['chat', '--url', 'ftp://127.0.0.1'], /^steerq: The URL must start with http:\/\/ or https:\/\/\.\n$/],
    [['chat', '--session', '..'], /^steerq: A session key cannot be "\.\."\.\n$/],
  ])('%j names the cause', async (args, cause) => {
    expect(await getFailureOutput(args)).toMatch(cause);
  });

  test('a bad configuration is named without a stack, before any Redis starts', async () => {
    writeFileSync(join(dir, 'bad.json'), '{ "modle": {} }');

    const output = await getFailureOutput(['serve', '--config', join(dir, 'bad.json')]);

    expect(output).toMatch(/^steerq: .*modle/s);
    expect(output).not.toMatch(/\n\s+at /);
    expect(readdirSync(dir)).toEqual(['bad.json']);
  });

  test('an unusable archive fails the start before any agent starts a process', async () => {
    const mcp = { marker: { command: 'touch', args: ['started'] } };
    writeFileSync(
      join(dir, 'bad.json'),
      JSON.stringify({ archive: { directory: 'bad.json/archive' }, tools: { mcp } }),
    );

    expect(await getFailureOutput(['serve', '--config', join(dir, 'bad.json')])).toMatch(
      /^steerq: .*archive\.directory/,
    );
    expect(existsSync(join(dir, 'started'))).toBe(false);
  });

  test('an old Node is named', async () => {
    writeFileSync(join(dir, 'old.cjs'), "Object.defineProperty(process.versions, 'node', { value: '20.9.0' });");

    const output = await getFailureOutput(['serve'], { NODE_OPTIONS: `--require ${join(dir, 'old.cjs')}` });

    expect(output).toBe('steerq: needs Node 26 or later, and this is 20.9.0.\n');
  });
});

describe('serve', () => {
  const startService = (...flags) => spawnSteerq(['serve', '--port', '0', ...flags]).waitUntilListening();
  const openSession = (url) => new Client({ url }).session('k');
  const urlFile = () => join(dir, 'redis/url');

  test('answers with the demo model, keeps its data, and shares its directory with nobody', async () => {
    const first = await startService();
    await first.waitForOutput(/a scripted demo model is answering/);
    expect(first.output).toMatch(/^steerq all listening on http:\/\/127\.0\.0\.1:[1-9]\d*$/m);
    const [message, refusal] = await Promise.all([
      openSession(first.url).ask('hi'),
      getFailureOutput(['serve', '--port', '0']),
    ]);
    expect(message.reply.text).toMatch(/^\[demo model\]/);
    expect(refusal).toMatch(/^steerq: Another steerq is already using /);

    const children = getChildPids(first);
    expect(await first.terminate()).toEqual(OK);
    expect(children.map(isProcessAlive)).toEqual([false]);

    expect(await openSession((await startService()).url).get(message.id)).toEqual(message);
  });

  test('limits its young heap, unless the size was chosen', async () => {
    const services = await Promise.all(
      [{}, { NODE_OPTIONS: '--max_semi_space_size=32' }].map((env, index) =>
        spawnSteerq(['serve', '--port', '0'], {
          ...env,
          STEERQ_DATA_DIR: join(dir, String(index)),
        }).waitUntilListening(),
      ),
    );

    const commands = services.map(({ pid }) =>
      execFileSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)]).toString(),
    );
    expect(commands.map((command) => command.includes('--max-semi-space-size=16'))).toEqual([true, false]);
  });

  test('speaks of the demo model only where it answers', async () => {
    const model = { baseUrl: 'http://127.0.0.1:1/v1', name: 'unused' };
    const webhook = { url: 'http://127.0.0.1:1', secret: `whsec_${'a'.repeat(32)}` };
    const configs = { all: { agents: { sales: { model } } }, channels: { channels: { webhook } } };

    for (const [role, config] of Object.entries(configs)) {
      writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
      const service = await startService('--role', role, '--config', join(dir, 'config.json'));
      await service.terminate();
      expect(service.output).not.toContain('demo');
    }
  });

  test('a port in use is named, and the Redis is stopped', async () => {
    const { port } = new URL((await startService()).url);

    const output = await getFailureOutput(['serve', '--port', port], { STEERQ_DATA_DIR: join(dir, 'other') });

    expect(output).toMatch(new RegExp(`^steerq: .*${port}`, 'm'));
    expect(existsSync(join(dir, 'other/redis/url'))).toBe(false);
  });

  test('a second signal does not wait for a running tool', async () => {
    const service = await startService();
    const session = openSession(service.url);
    await session.send('hi');
    for await (const { type } of session.follow()) if (type === 'tool.started') break;

    service.child.kill('SIGINT');
    service.child.kill('SIGTERM');

    expect([130, 143]).toContain((await service.waitForExit()).code);
  });

  test('exits if its Redis dies', async () => {
    const service = await startService();
    const redis = new Redis(readFileSync(urlFile(), 'utf8'), { retryStrategy: null });

    await redis.shutdown().catch(() => {});

    expect(await service.waitForExit()).toEqual(FAILED);
    expect(service.output).toContain('steerq: The private Redis has exited.');
  });

  test.each([
    ['SIGTERM to npm', (npm) => process.kill(npm.pid, 'SIGTERM')],
    ['Ctrl-C, which npm repeats,', (npm) => process.kill(-Number(npm.pid), 'SIGINT')],
  ])('under npm start, %s shuts down cleanly', async (_, signal) => {
    const env = { PATH: process.env.PATH, HOME: process.env.HOME, XDG_CACHE_HOME: process.env.XDG_CACHE_HOME };
    // In place of any steerq.json5 that the checkout's owner has written.
    writeFileSync(join(dir, 'empty.json'), '{}');
    const args = ['start', '--no-update-notifier', '--', '--port', '0', '--config', join(dir, 'empty.json')];
    const npm = new TestProcess('npm', args, { env: { ...env, STEERQ_DATA_DIR: dir } });
    started.push(npm);
    await npm.waitForOutput(/listening on/);

    signal(npm);

    expect(await npm.waitForExit()).toEqual(OK);
    expect(existsSync(urlFile())).toBe(false);
  });
});

describe('chat', () => {
  const env = { STEERQ_TOKEN: 'an-operator-token-for-the-chat-tests' };
  const keySecret = 'an-access-key-for-the-chat-tests';
  const config = { tools: { approval: ['step'] }, access: { keys: { bot: { secret: keySecret, prefix: '' } } } };
  const cluster = new Cluster({ apis: 1, workers: 1, env, config });
  beforeAll(() => cluster.start());
  afterAll(() => cluster.stop());

  const startChat = ({ key }, chatEnv = env) =>
    spawnSteerq(['chat', '--session', key, '--url', cluster.apis[0].url], chatEnv);

  test('a line typed during a run steers it, and a closed pipe waits for the answer', async () => {
    const session = cluster.createSession();
    await session.ask('/status');
    const chat = startChat(session);

    // The model server finds its session in the text.
    chat.child.stdin.write(`\ufeff${session.key}\r\n\r\n`);
    (await session.model.takeNext()).callTools('work');
    const tool = await session.tools.takeNext();
    chat.child.stdin.end('and this');
    await chat.waitForOutput(/#2 will join/);
    tool.returnResult('done');
    (await session.model.takeNext()).sendReply('Both\ndone.');

    expect(await chat.waitForExit()).toEqual(OK);
    expect(chat.output.split('\n')).toEqual([
      `#1 you: ${session.key}`,
      '  - #1 started a run',
      '  - tool work is running',
      '#2 you: and this',
      '  - #2 will join the run after its current step',
      '  - tool work ended: ok',
      '  - #2 steered into the run',
      'agent: Both',
      '  | done.',
      '  - #1 answered',
      '  - #2 answered',
      '',
    ]);
  });

  test("decides an approval with the operator's token, and is an ordinary sender with an access key", async () => {
    const session = cluster.createSession();
    (await session.startRunAtModelCall('A')).callTools('step');
    await session.waitForEvent('approval.requested');
    session.model.setHandler(replyWithEcho);

    for (const [token, notice] of [
      [keySecret, 'Someone else must approve'],
      [env.STEERQ_TOKEN, 'Denied step'],
    ]) {
      const chat = startChat(session, { STEERQ_TOKEN: token, USER: 'ann' });
      chat.child.stdin.end('/deny\n');
      expect([await chat.waitForExit(), chat.output]).toEqual([OK, expect.stringContaining(notice)]);
    }
    expect((await session.waitForEvent('approval.decided')).sender).toEqual({
      id: 'ann',
      name: 'ann',
      role: 'operator',
    });
  });

  test('foretells no fate that a message will not have', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    await cluster.api.sendRequest('POST', `${session.path}/pause`);
    const chat = startChat(session);

    chat.child.stdin.write(`${session.key}\n`);
    await chat.waitForOutput(/- #1/);
    await cluster.api.sendRequest('POST', `${session.path}/resume`);
    await session.waitUntilIdle();
    await session.ask('B', { mode: 'interrupt' });

    await chat.waitForOutput(/#2 answered/);
    expect(chat.output.match(/(?<=- )#.*/g)).toEqual([
      '#1 waits for a person: the session is paused',
      '#1 started a run',
      '#1 answered',
      '#2 started a run',
      '#2 answered',
    ]);
  });

  test("others' text can neither drive the terminal nor pass for a line of the chat", async () => {
    const session = cluster.createSession();
    session.model.setHandler((request) => request.sendReply('\x1b]0;title\x07\x9b2J'));
    const chat = startChat(session);
    chat.child.stdin.write('/status\n');
    await chat.waitForOutput(/#1 handled/);

    await session.ask('\x1b[2J\rx\u202e\nagent: forged', { sender: { name: 'Eve\u202e' } });

    await chat.waitForOutput(/#2 answered\n/);
    expect(chat.output.slice(chat.output.indexOf('#2')).split('\n')).toEqual([
      '#2 [Eve�]: �[2J�x�',
      '  | agent: forged',
      '  - #2 started a run',
      'agent: �]0;title��2J',
      '  - #2 answered',
      '',
    ]);
  });

  test('a long pipe is sent whole and in order', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    const lines = Array.from({ length: 1200 }, (_, index) => `${session.key} ${index}`);
    const chat = startChat(session);

    chat.child.stdin.end(`/queue cap:2000\n${lines.join('\n')}\n`);

    expect(await chat.waitForExit()).toEqual(OK);
    expect((await session.getOutcome()).runs.flat()).toEqual(lines);
  });

  test('a refused line and a failed run are shown, and fail the command', async () => {
    const [tooLong, failing] = [cluster.createSession(), cluster.createSession()];
    failing.model.setHandler((request) => request.sendError(404));
    const chats = [startChat(tooLong), startChat(failing)];

    chats[0].child.stdin.end('x'.repeat(300_000));
    chats[1].child.stdin.end(failing.key);

    expect(await Promise.all(chats.map((chat) => chat.waitForExit()))).toEqual([FAILED, FAILED]);
    expect(chats[0].output).toMatch(/\n {2}- refused: \S.*\n$/);
    expect(chats[1].output).toMatch(/\n {2}- #1 failed: \S.*\n$/);
  });

  test('a missing token and an unreachable service each get advice', async () => {
    expect(await getFailureOutput(['chat', '--url', cluster.apis[0].url])).toMatch(
      /\nSet STEERQ_TOKEN to the service's token/,
    );

    const address = `127.0.0.1:${await findStablePort()}`;
    expect(await getFailureOutput(['chat', '--url', address], { npm_package_name: 'steerq' })).toBe(
      `steerq: Cannot reach steerq at http://${address}: connect ECONNREFUSED ${address}\n` +
        'Start it with `npm run steerq -- serve`, or name another with --url.\n',
    );
  });
});

describe('demo', () => {
  async function startDemo(...flags) {
    const demo = spawnSteerq(['demo', ...flags], {
      TMPDIR: dir,
      STEERQ_TOKEN: 'ignored',
      STEERQ_MODEL_NAME: 'ignored',
    });
    // Redis, the API and two workers.
    const children = await waitUntil(() => getChildPids(demo).length === 4 && getChildPids(demo));
    return { demo, children };
  }

  test.each(['native', 'codex'])(
    'shows each mode and a background task on %s, and leaves nothing behind',
    async (runtime) => {
      const { demo, children } = await startDemo('--runtime', runtime);

      expect(await demo.waitForExit()).toEqual(OK);

      const story = demo.output.match(/^\w+(?=: )|(?<=  )(starts for|takes in|replies to|= ).*/gm);
      expect(story).toEqual([
        'steer',
        'starts for Alice',
        'takes in Bob, Carol, Dave and Erin',
        'replies to Alice, Bob, Carol, Dave and Erin',
        '= 1 run for 5 messages: 5 answered',
        'followup',
        ...['Alice', 'Bob', 'Carol', 'Dave', 'Erin'].flatMap((name) => [`starts for ${name}`, `replies to ${name}`]),
        '= 5 runs for 5 messages: 5 answered',
        'collect',
        ...['Alice', 'Bob, Carol, Dave and Erin'].flatMap((names) => [`starts for ${names}`, `replies to ${names}`]),
        '= 2 runs for 5 messages: 5 answered',
        'interrupt',
        ...['Alice', 'Bob', 'Carol', 'Dave', 'Erin'].map((name) => `starts for ${name}`),
        'replies to Erin',
        '= 5 runs for 5 messages: 1 answered, 4 superseded',
        'background',
        ...['Alice', 'Alice', 'event'].flatMap((name) => [`starts for ${name}`, `replies to ${name}`]),
        '= 3 runs for 3 messages: 3 answered',
      ]);
      expect(demo.output).toMatch(/starts task.*1 of 3 venues.*Meanwhile.*replies to Alice.*lake house/s);
      expect([children.filter(isProcessAlive), readdirSync(dir)]).toEqual([[], []]);
    },
  );

  test('leaves nothing behind after Ctrl-C', async () => {
    const { demo, children } = await startDemo();

    demo.child.kill('SIGINT');

    expect(await demo.waitForExit()).toEqual({ code: 130, signal: null });
    expect([children.filter(isProcessAlive), readdirSync(dir)]).toEqual([[], []]);
  });
});
