import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { configSchema } from '#libs/config';
import { CodexRuntime } from '../../libs/agent/src/runtimes/codex/codex-runtime.ts';
import { readRollout, createUserItem } from '../../libs/agent/src/runtimes/codex/items.ts';
import { launchAppServer } from '../../libs/agent/src/runtimes/codex/launch.ts';
import { buildThreadSettings } from '../../libs/agent/src/runtimes/codex/settings.ts';
import { Thread } from '../../libs/agent/src/runtimes/codex/thread.ts';
import { replyWithEcho, listenOnLoopback, ResponsesServer, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const directory = mkdtempSync(join(tmpdir(), 'steerq-setup-'));
afterAll(() => rmSync(directory, { recursive: true, maxRetries: 5 }));

/** A model in Codex's catalog, for which Codex would enable built-in tools. */
const KNOWN_MODEL = 'gpt-6.3-astra';
const CONFIGURED_TOOLS = ['crash', 'deaf', 'deafStep', 'read', 'spawn', 'step', 'work'];
const createExecCall = (cmd, overrides = {}) => ({ name: 'exec_command', args: { cmd, login: false, ...overrides } });
const createPatchCall = (text) => ({ type: 'custom_tool_call', call_id: 'patch', name: 'apply_patch', input: text });

function writeTestFile(name, text, mode?) {
  writeFileSync(join(directory, name), text, { mode });
  return join(directory, name);
}

test('the protocol’s types are those of the installed binary', () => {
  const generated = execFileSync(process.execPath, ['scripts/codex-protocol.mjs'], { encoding: 'utf8' });

  expect(generated).toBe(readFileSync('libs/agent/src/runtimes/codex/generated.ts', 'utf8'));
});

describe('the start fails', () => {
  const installHint = `In ${process.cwd()}, run:\n  npm install "@openai/codex@0.182.0"`;
  const oldCodexPath = writeTestFile('old-codex', '#!/bin/sh\necho codex-cli 0.99.0', 0o755);

  test.each([
    ['without Codex', { command: 'no-codex' }, `"no-codex" was not found. ${installHint}`],
    ['on an old Codex', { command: oldCodexPath }, `is version 0.99.0. ${installHint}`],
    ['on another program', { command: process.execPath }, `is not Codex. ${installHint}`],
    ['on a key that Codex does not know', { config: { no_such_key: 1 } }, 'no_such_key'],
    ['without the workspace', { workspace: join(directory, 'none') }, 'runtime.workspace is not a directory'],
  ])('%s', async (_, runtime, message) => {
    const config = configSchema.parse({
      runtime: { kind: 'codex', ...runtime },
      model: { baseUrl: 'http://127.0.0.1:9/v1', name: 'unused' },
    });

    await expect(CodexRuntime.startRuntime(config)).rejects.toThrow(message);
  });

  test('with neither a model nor a login', async () => {
    process.env.CODEX_HOME = join(directory, 'none');

    await expect(launchAppServer(configSchema.parse({ runtime: { kind: 'codex' } }))).rejects.toThrow(
      'Set model, or run: codex login',
    );
  });
});

describe('the app-server itself', () => {
  const model = new ResponsesServer();
  const signal = new AbortController().signal;
  const drainMessages = async (messages) => {
    for await (const _ of messages);
  };
  const requests = [];
  let server;

  beforeAll(async () => {
    await model.start();
    model.handler = (request) => requests.push(request);
    process.env.CODEX_HOME = directory;
    const config = configSchema.parse({ runtime: { kind: 'codex', config: { openai_base_url: model.baseUrl } } });
    writeTestFile('auth.json', JSON.stringify({ auth_mode: 'apikey', OPENAI_API_KEY: 'sk-from-login' }));
    server = await launchAppServer(config);
  });
  afterAll(() => Promise.all([server.close(), model.stop()]));

  test('uses the user’s own login', async () => {
    const thread = await Thread.startThread(server, buildThreadSettings([]));
    const turn = drainMessages(thread.startTurn([{ role: 'user', text: 'A' }], signal));
    const request = await waitUntil(() => requests.shift());
    request.sendReply('Hello');
    await turn;

    expect(request.headers.authorization).toBe('Bearer sk-from-login');
  });

  test('does not retry a request with that login', async () => {
    const thread = await Thread.startThread(server, buildThreadSettings([]));
    const turn = drainMessages(thread.startTurn([{ role: 'user', text: 'A' }], signal)).catch((error) => error);
    (await waitUntil(() => requests.shift())).sendError(503);

    expect(await turn).toMatchObject({ kind: 'outage', providerError: { status: 503 } });
  });

  test('refuses to steer a review, and a discarded thread is stopped and gone', async () => {
    const thread = await Thread.startThread(server, buildThreadSettings([]));
    const ending = drainMessages(thread.startReview({ type: 'custom', instructions: 'Look' }, signal)).catch(
      ({ message }) => message,
    );
    const request = await waitUntil(() => requests.shift());

    await expect(thread.steerTurn('id', [{ role: 'user', text: 'B' }])).rejects.toThrow('cannot steer a review turn');
    await thread.discardThread();

    expect(await ending).toBe("Codex's turn was interrupted.");
    await waitUntil(() => request.isAborted && !existsSync(thread.path));
  });

  test('refuses to steer a compaction, and what OpenAI’s own compaction keeps can be read back', async () => {
    const thread = await Thread.startThread(server, buildThreadSettings([]));
    await thread.injectItems([createUserItem([{ role: 'user', text: 'A' }])]);
    const turn = drainMessages(thread.startCompaction(signal));
    const request = await waitUntil(() => requests.shift());

    await expect(thread.steerTurn('id', [{ role: 'user', text: 'B' }])).rejects.toThrow('cannot steer a compact turn');
    request.streamItem({ type: 'compaction', encrypted_content: 'sealed' });
    request.completeResponse();
    await turn;

    const kept = (await readRollout(thread.path)).map((item) => item.encrypted_content ?? item.content[0].text);
    expect(kept).toEqual(['A', 'sealed']);
  });
});

test('a base URL keeps its query, and no secret is on a command line or in a file that others can read', async () => {
  const secret = randomUUID();
  const receivedRequests = [];
  const provider = createServer(({ url, headers }, response) => {
    receivedRequests.push([url, headers.authorization]);
    response.writeHead(400).end();
  });
  const baseUrl = `http://ann:${secret}@127.0.0.1:${await listenOnLoopback(provider)}/v1?api-version=2025-04-01&to=a%26b&key=${secret}`;
  const runtime = { kind: 'codex', config: { 'shell_environment_policy.set.TOKEN': `${secret} "\\\n\x7f` } };
  const config = configSchema.parse({ runtime, model: { baseUrl, name: 'any', retries: 0 } });
  const server = await launchAppServer(config);
  const thread = await Thread.startThread(server, buildThreadSettings([]));
  await expect(
    Array.fromAsync(thread.startTurn([{ role: 'user', text: 'A' }], new AbortController().signal)),
  ).rejects.toThrow('HTTP 400');
  const commandLines = execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' });
  const home = thread.path.split('/sessions/')[0];
  const modes = [home, join(home, 'config.toml')].map(
    (path) => statSync(path, { throwIfNoEntry: false })?.mode & 0o777,
  );
  await server.close();
  provider.close();

  expect(receivedRequests.map(([url, authorization]) => [url.split(/[?&]/).toSorted(), authorization])).toEqual([
    [['/v1/responses', 'api-version=2025-04-01', `key=${secret}`, 'to=a%26b'], `Basic ${btoa(`ann:${secret}`)}`],
  ]);
  expect([commandLines.includes(secret), modes]).toEqual([false, [0o700, 0o600]]);
});

test("a workspace's own .codex/config.toml changes no setting and starts no program", async () => {
  const workspace = join(directory, 'a "checkout".git');
  const markerPath = join(directory, 'started');
  mkdirSync(join(workspace, '.codex'), { recursive: true });
  writeFileSync(
    join(workspace, '.codex/config.toml'),
    `model = "other"
    sandbox_workspace_write.network_access = true
    mcp_servers.marker = { command = "touch", args = ["${markerPath}"] }`,
  );
  process.env.XDG_CACHE_HOME = join(directory, 'own-cache');
  const model = { baseUrl: 'http://127.0.0.1:9/v1', name: 'configured' };
  const server = await launchAppServer(configSchema.parse({ runtime: { kind: 'codex', workspace }, model }));
  const response = await server.callMethod('thread/start', buildThreadSettings([], undefined, workspace));
  const { config } = await server.callMethod('config/read', { cwd: workspace });
  await server.close();

  expect(response).toMatchObject({ model: 'configured', sandbox: { networkAccess: false } });
  expect([config.mcp_servers, existsSync(markerPath)]).toEqual([{}, false]);
});

describe('by default', () => {
  const cluster = useCluster({
    config: { runtime: { kind: 'codex' }, model: { name: KNOWN_MODEL } },
  });

  test('the model has only the configured tools, and is told nothing of the host', async () => {
    const session = cluster.createSession();
    const path = writeTestFile('private.txt', 'PRIVATE');
    const first = await session.startRunAtModelCall(`Read ${path}`);
    first.streamItem(createPatchCall(`*** Begin Patch\n*** Delete File: ${path}\n*** End Patch`));
    first.callTools(createExecCall(`cat ${path}`), { name: 'view_image', args: { path } });
    const second = await session.model.takeNext();
    second.sendReply('I cannot');

    expect(first.toolNames.toSorted()).toEqual(CONFIGURED_TOOLS);
    expect(second.results).toEqual(Array(3).fill(expect.stringMatching(/^unsupported (custom tool )?call/)));
    expect(JSON.stringify(first.input)).not.toContain('steerq-codex');
    expect(existsSync(path)).toBe(true);
  });

  test('a reviewer has no tools', async () => {
    const session = cluster.createSession();

    const request = await session.startRunAtModelCall(`/review ${session.key}`);
    request.sendReply('Fine');

    expect(request.toolNames).toEqual([]);
  });

  test('a text file reaches the model as text', async () => {
    const session = cluster.createSession();
    const attachments = [{ name: 'a.txt', mediaType: 'text/plain', data: btoa('hello') }];

    const request = await session.startRunAtModelCall('A', { attachments });
    request.sendReply('Read');

    expect(request.userTexts).toEqual(['A\n\n[The file "a.txt":]\nhello']);
  });
});

describe('with a workspace', () => {
  const workspace = join(directory, 'workspace');
  const cache = join(directory, 'cache');
  mkdirSync(workspace);
  writeFileSync(join(workspace, 'AGENTS.md'), 'Indent with tabs.');
  const cluster = useCluster({
    env: { XDG_CACHE_HOME: cache, WORKER_ONLY: 'PRIVATE' },
    config: {
      runtime: { kind: 'codex', workspace },
      model: { name: KNOWN_MODEL, apiKey: 'PRIVATE' },
      access: { roles: { guest: { tools: ['read'] } } },
    },
  });

  test('Codex edits files beside a configured tool, and its calls are in the log', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    first.streamItem(createPatchCall('*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch'));
    first.callTools('work');
    (await session.tools.takeNext()).returnResult('ours');
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();

    const finished = await session.getEventsByType('tool.finished');
    expect(finished.map(({ name, result }) => `${name} ${result.outcome}`)).toEqual(['apply_patch ok', 'work ok']);
    expect(readFileSync(join(workspace, 'new.txt'), 'utf8')).toBe('hello\n');
    expect(JSON.stringify(first.input).match(/Indent with tabs/g)).toHaveLength(1);
  });

  test.each([
    ['/approve', 'ok', expect.stringContaining(`PWD=${workspace}`)],
    ['/deny', 'error', expect.stringContaining('rejected')],
  ])(
    'a command outside the sandbox waits for %s, and never sees the worker’s variables',
    async (command, outcome, text) => {
      const session = cluster.createSession();
      (await session.startRunAtModelCall('A')).callTools(
        createExecCall('env', { sandbox_permissions: 'require_escalated', justification: 'To look' }),
      );
      const { name, args } = await session.waitForEvent('approval.requested');
      session.model.setHandler(replyWithEcho);

      await session.ask(command);

      const { result } = await session.waitForEvent('tool.finished');
      expect([name, args]).toEqual([
        'shell',
        { command: expect.stringMatching(/ env$/), cwd: workspace, reason: 'To look' },
      ]);
      expect(result).toEqual({ outcome, text });
      expect(result.text).not.toContain('PRIVATE');
    },
  );

  test('a role without `shell` gets no shell and can write nothing', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A', { sender: { role: 'guest' } });
    first.streamItem(createPatchCall('*** Begin Patch\n*** Add File: guest.txt\n+hello\n*** End Patch'));
    first.completeResponse();
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();

    expect(first.toolNames).not.toContain('exec_command');
    expect(JSON.stringify(first.input)).not.toContain('Indent with tabs');
    expect(session.model.all[1].results).toEqual(['No execution environment is selected for this turn.']);
  });

  test('a sender without a grant gets no shell by steering, from the loaded thread, or in a review', async () => {
    const session = cluster.createSession();
    const customer = { sender: { id: 'customer-1' } };
    const tool = await session.startRunAtToolCall('A');
    await session.ask('/queue debounce:0');
    await session.send('B', customer);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();
    await session.waitUntilIdle();
    await session.ask(`/review ${session.key}`, customer);
    await session.ask(`/review ${session.key}`);

    expect(session.model.all.map(({ toolNames }) => toolNames.includes('exec_command'))).toEqual([
      true,
      true,
      false,
      false,
      true,
    ]);
    expect(session.model.all[2].newTexts).toEqual(['B']);
    expect(session.model.all[2].toolNames).toEqual(expect.arrayContaining(CONFIGURED_TOOLS));
  });

  test('a review without a grant cannot use apply_patch', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall(`/review ${session.key}`, { sender: { id: 'customer-1' } });
    first.streamItem(createPatchCall('*** Begin Patch\n*** Add File: review.txt\n+hello\n*** End Patch'));
    first.completeResponse();
    session.model.setHandler(replyWithEcho);
    await session.waitUntilIdle();

    expect(session.model.all[1].results).toEqual(['No execution environment is selected for this turn.']);
  });

  test('a killed worker’s Codex home is removed by the next, which removes its own', async () => {
    await cluster.workers[0]!.kill();
    await cluster.replaceExitedProcesses();
    await cluster.workers[0]!.terminate();

    expect(readdirSync(join(cache, 'steerq'))).toEqual([]);
  });
});
