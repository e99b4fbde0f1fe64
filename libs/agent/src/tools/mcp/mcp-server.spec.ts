import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { configSchema } from '#libs/config';
import {
  isProcessAlive,
  listenOnLoopback,
  TestProcess,
  findStablePort,
  waitUntil,
} from '../../../../../test/support/index.ts';
import { ToolFileCollector } from '../tool-file-collector.js';
import { ToolRegistry } from '../tool-registry.js';
import { McpServer } from './mcp-server.js';
import { STATE_LOST_NOTICE } from './results.js';
import { createResponse } from './testing/modern-server.mjs';

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const REFERENCE_SERVER_PATH = resolvePath(
  '../../../../../node_modules/@modelcontextprotocol/server-everything/dist/index.js',
);
const PAGED_SERVER = { command: process.execPath, args: [resolvePath('./testing/paged-server.mjs')] };
const MEMORY_SERVER = { command: process.execPath, args: [resolvePath('./testing/memory-server.mjs')] };
const SLOW_CALL = ['trigger-long-running-operation', { duration: 600, steps: 1 }];

const servers = [];
afterAll(() => Promise.all(servers.map((server) => server.close())));

const createCollector = () =>
  new ToolFileCollector(configSchema.parse({}).limits.attachments, () => ({ replyFileCount: 0, sessionBytes: 0 }));

async function connectServer(config) {
  const server = new McpServer('s', configSchema.parse({ tools: { mcp: { s: config } } }).tools.mcp.s);
  servers.push(server);
  let tools;
  await server.watchTools((list) => (tools = list.tools));
  if (!tools) throw new Error(server.failure);
  const registry = new ToolRegistry(tools, { timeoutMs: 30_000, maxResultChars: 10_000 });
  const createCaller =
    (sessionKey: string) =>
    (name, args = {}, signal = new AbortController().signal) =>
      registry
        .prepareCall({ id: 'c', name: `s__${name}`, arguments: JSON.stringify(args) })
        .execute({ signal, sessionKey, historyId: 'h', files: createCollector() });
  return { server, tools, createCaller, callTool: createCaller('default') };
}

const createOkResult = (text) => ({ outcome: 'ok', text });

let port, httpServer;
async function startHttpServer() {
  const args = ['--import', resolvePath('./testing/on-loopback.mjs'), REFERENCE_SERVER_PATH, 'streamableHttp'];
  httpServer = new TestProcess(process.execPath, args, { env: { PORT: String((port ??= await findStablePort())) } });
  await httpServer.waitForOutput(/listening on port/);
  return { url: `http://127.0.0.1:${port}/mcp` };
}
afterAll(() => httpServer?.kill());

let stdio, http;
beforeAll(async () => {
  process.env.WORKER_SECRET = 'not for the server';
  const local = {
    command: process.execPath,
    args: [REFERENCE_SERVER_PATH, 'stdio'],
    env: { GIVEN: 'yes' },
    idempotent: ['echo'],
  };
  [stdio, http] = await Promise.all([connectServer(local), startHttpServer().then(connectServer)]);
});

describe.each([
  ['stdio', () => stdio],
  ['streamable HTTP', () => http],
])('the reference server over %s', (_, server) => {
  test('offers its tools as SERVER__TOOL, and runs calls concurrently', async () => {
    const { tools, callTool } = server();
    const { description, parameters } = tools.find(({ name }) => name === 's__get-sum');

    expect([description, parameters.required]).toEqual(['Returns the sum of two numbers', ['a', 'b']]);
    expect(await Promise.all([callTool('get-sum', { a: 1, b: 2 }), callTool('echo', { message: 'Grüße' })])).toEqual([
      createOkResult('The sum of 1 and 2 is 3.'),
      createOkResult('Echo: Grüße'),
    ]);
  });

  test("gives the server's rejection to the model as an error", async () => {
    expect(await server().callTool('get-sum', { a: 'one' })).toEqual({
      outcome: 'error',
      text: expect.stringMatching(/^The tool failed: .*Invalid arguments for tool get-sum/s),
    });
  });

  test('returns an image after the text', async () => {
    expect((await server().callTool('get-tiny-image')).text).toMatch(/\n\[Image 1\]$/);
  });

  test('abandons an aborted call, and accepts the next', async () => {
    const { callTool } = server();
    const controller = new AbortController();
    const slow = callTool(...SLOW_CALL, controller.signal);
    await callTool('echo', { message: 'The slow call is under way' });
    controller.abort();

    expect([(await slow).outcome, await callTool('echo', { message: 'next' })]).toEqual([
      'aborted',
      createOkResult('Echo: next'),
    ]);
  });
});

test('a server gets PATH and the environment that it is given, and nothing else', async () => {
  expect(JSON.parse((await stdio.callTool('get-env')).text)).toEqual({ GIVEN: 'yes', PATH: process.env.PATH });
});

test('only the configuration makes a tool idempotent', () => {
  expect(stdio.tools.filter(({ idempotent }) => idempotent).map(({ name }) => name)).toEqual(['s__echo']);
});

describe('a stdio server that keeps state', () => {
  const rememberNote = async ({ createCaller }, sessionKey: string): Promise<{ pid: number; notes: string[] }> =>
    JSON.parse((await createCaller(sessionKey)('remember', { note: sessionKey })).text);

  test('never has more than maxConnections processes, and none after the close', async () => {
    const memory = await connectServer({ ...MEMORY_SERVER, maxConnections: 1 });
    const [a, b] = await Promise.all([rememberNote(memory, 'a'), rememberNote(memory, 'b')]);
    expect([a.notes, b.notes, isProcessAlive(a.pid), isProcessAlive(b.pid)]).toEqual([['a'], ['b'], false, true]);

    await memory.server.close();
    expect(isProcessAlive(b.pid)).toBe(false);
  });

  test('ends after idleTimeoutMs, and the next result says that its state is lost', async () => {
    const memory = await connectServer({ ...MEMORY_SERVER, idleTimeoutMs: 1 });
    const { pid } = await rememberNote(memory, 'a');
    await waitUntil(() => !isProcessAlive(pid));

    const { text } = await memory.createCaller('a')('remember', { note: 'b' });
    expect(text.split('\n')).toEqual([STATE_LOST_NOTICE.trim(), expect.stringContaining('"notes":["b"]')]);
  });

  test('is evicted by another session, and only the next result says so', async () => {
    const memory = await connectServer({ ...MEMORY_SERVER, maxConnections: 1 });
    const hasNotice = [];
    for (const sessionKey of ['a', 'a', 'b', 'a', 'a'])
      hasNotice.push((await memory.createCaller(sessionKey)('remember')).text.startsWith(STATE_LOST_NOTICE));

    expect(hasNotice).toEqual([false, false, false, true, false]);
  });

  test('is one process for all sessions if it is shared', async () => {
    const memory = await connectServer({ ...MEMORY_SERVER, shared: true });
    await rememberNote(memory, 'a');

    expect((await rememberNote(memory, 'b')).notes).toEqual(['a', 'b']);
    await expect(connectServer({ ...MEMORY_SERVER, shared: true, maxConnections: 2 })).rejects.toThrow('takes neither');
  });
});

test('the listing and each session have their own HTTP session, which is terminated', async () => {
  const outputOffset = httpServer.output.length;
  const findSessionIds = (pattern: RegExp): string[] =>
    [...httpServer.output.slice(outputOffset).matchAll(pattern)]
      .map(([, id]) => id)
      .toSorted((a, b) => a.localeCompare(b));
  const waitForTerminations = (count: number): Promise<unknown> =>
    waitUntil(() => findSessionIds(/termination request for session (\S+)/g).length === count);
  const { server, createCaller } = await connectServer({ url: `http://127.0.0.1:${port}/mcp` });

  const actions = [];
  for (const sessionKey of ['a', 'b', 'a'])
    actions.push((await createCaller(sessionKey)('toggle-simulated-logging')).text.split(' ')[0]);
  expect(actions).toEqual(['Started', 'Started', 'Stopped']);

  await server.close();
  await waitForTerminations(3);
  expect(findSessionIds(/termination request for session (\S+)/g)).toEqual(
    findSessionIds(/initialized with ID: (\S+)/g),
  );
});

test('an HTTP server that dies fails its calls, and gets a new session once it is back', async () => {
  const slow = http.callTool(...SLOW_CALL);
  await http.callTool('echo', { message: 'The slow call is under way' });
  await httpServer.kill();

  expect((await slow).text).toMatch(/^The tool failed: The MCP server gave no result .* may have taken effect/);
  expect((await http.callTool('echo', { message: 'down' })).text).toContain('(ECONNREFUSED)');
  await startHttpServer();
  const calls = ['a', 'b'].map((message) => http.callTool('echo', { message }));
  const texts = (await Promise.all(calls)).map(({ text }) => text.replace(STATE_LOST_NOTICE, ''));
  expect(texts).toEqual(['Echo: a', 'Echo: b']);
});

test("an HTTP server's restart is noticed without a call, and its tools are listed again", async () => {
  const { server } = await connectServer({ url: `http://127.0.0.1:${port}/mcp` });
  await httpServer.kill();
  await waitUntil(() => server.failure?.includes('ECONNREFUSED'));
  expect(server.failure).toBe('Cannot use the MCP server tools.mcp.s: ECONNREFUSED.');
  await startHttpServer();

  await waitUntil(() => server.failure === undefined);
});

test('every page of tools is offered, under distinct names that providers accept', async () => {
  const { tools, callTool } = await connectServer(PAGED_SERVER);
  const names = tools.map(({ name }) => name.slice('s__'.length));

  expect(names).toEqual([
    'cancelled',
    'exit',
    expect.stringMatching(/^files_read_all_[0-9a-f]{6}$/),
    'files_read_all',
    'hang',
    expect.stringMatching(/^x{54}_[0-9a-f]{6}$/),
  ]);
  expect(await callTool(names[2])).toEqual(createOkResult('files.read/all'));
});

test('an abort reaches the server as a cancellation', async () => {
  const { callTool } = await connectServer(PAGED_SERVER);
  const controller = new AbortController();
  void callTool('hang', {}, controller.signal);
  await waitUntil(async () => (await callTool('cancelled')).text === '0 of 1');
  controller.abort();

  expect(await callTool('cancelled')).toEqual(createOkResult('1 of 1'));
});

test('a process that exits fails its call, which is not repeated, and is started again for the next', async () => {
  const { callTool } = await connectServer(PAGED_SERVER);

  expect((await callTool('exit')).text).toBe(
    'The tool failed: The MCP server gave no result (Connection closed). The call may have taken effect.',
  );
  expect(await callTool('cancelled')).toEqual(createOkResult('0 of 0'));
});

test('`only` narrows the tools, and a name that the server lacks fails the listing', async () => {
  expect((await connectServer({ ...PAGED_SERVER, only: ['exit'] })).tools.map(({ name }) => name)).toEqual(['s__exit']);
  await expect(connectServer({ ...PAGED_SERVER, only: ['quit'] })).rejects.toThrow(
    'tools.mcp.s has no tool "quit", which `only` names. Its tools: cancelled,',
  );
});

test('a server that cannot be used fails the listing, and its response is not quoted', async () => {
  const echoServer = createServer(({ headers }, response) => response.writeHead(403).end(headers.authorization));
  const remote = {
    url: `http://127.0.0.1:${await listenOnLoopback(echoServer)}`,
    headers: { Authorization: 'Bearer secret' },
  };
  const getErrorMessage = (config) => connectServer(config).catch(({ message }) => message);

  expect([await getErrorMessage(remote), await getErrorMessage({ command: 'no-such-program' })]).toEqual([
    'Cannot use the MCP server tools.mcp.s: HTTP 403.',
    'Cannot use the MCP server tools.mcp.s: ENOENT. STEERQ_LOG_LEVEL=debug shows what it prints.',
  ]);
  echoServer.close();
});

describe('a server that speaks only protocol 2026-07-28', () => {
  test('is called over stdio', async () => {
    const { callTool } = await connectServer({
      command: process.execPath,
      args: [resolvePath('./testing/modern-server.mjs')],
    });

    expect(await callTool('greet')).toEqual(createOkResult('Hello'));
  });

  test('is called over HTTP, where an abort closes the stream of the call', async () => {
    let heldResponse;
    const handleRequest = async (request, response) => {
      const message = await json(request);
      if (message.params?.arguments?.hold) return void (heldResponse = response);
      const body = createResponse(message);
      response.writeHead(body.error ? 400 : 200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    };
    const server = createServer((request, response) => void handleRequest(request, response));
    await listenOnLoopback(server);
    try {
      const { callTool } = await connectServer({ url: `http://127.0.0.1:${server.address().port}/mcp` });
      expect(await callTool('greet')).toEqual(createOkResult('Hello'));

      const controller = new AbortController();
      const heldCall = callTool('greet', { hold: true }, controller.signal);
      await waitUntil(() => heldResponse);
      controller.abort();
      await Promise.allSettled([heldCall]);
      await waitUntil(() => heldResponse.destroyed);
    } finally {
      server.close().closeAllConnections();
    }
  });
});
