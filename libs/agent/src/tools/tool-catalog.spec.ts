import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { configSchema } from '#libs/config';
import { waitUntil } from '../../../../test/support/index.ts';
import { RunDelayedError } from '../runtime.js';
import { McpServer } from './mcp/mcp-server.js';
import { ToolCatalog } from './tool-catalog.js';

const SERVER_PATH = fileURLToPath(new URL('mcp/testing/changing-server.mjs', import.meta.url));
const directory = mkdtempSync(join(tmpdir(), 'steerq-catalog-'));
const servers = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));
afterAll(() => rmSync(directory, { recursive: true }));

function createServer(names, { name = 's', notifies = false, ...config } = {}) {
  const path = join(directory, randomUUID());
  const setNames = (newNames) => writeFileSync(path, JSON.stringify(newNames));
  if (names) setNames(names);
  const mcp = { s: { command: process.execPath, args: [SERVER_PATH, path, notifies ? 'notify' : ''], ...config } };
  servers.push(new McpServer(name, configSchema.parse({ tools: { mcp } }).tools.mcp.s));
  return { setNames };
}

async function createCatalog({ staticNames = [], approval = [] } = {}) {
  const catalog = new ToolCatalog(
    staticNames.map((name) => ({ name, execute: () => 'static' })),
    [...servers],
    {
      agentName: 'default',
      limits: { timeoutMs: 30_000, maxResultChars: 1000 },
      approvalRules: { approval, approvalTimeoutMs: 1000 },
      retryTimeoutMs: 1000,
    },
  );
  await catalog.firstListing;
  return catalog;
}

const getNames = (registry) => registry.getSpecs(undefined).map(({ name }) => name);
const waitForTool = (catalog, name) => waitUntil(() => getNames(catalog.registry).includes(name));
const callTool = ({ registry }, name) =>
  registry
    .prepareCall({ id: 'c', name, arguments: '' })
    .execute({ signal: new AbortController().signal, sessionKey: 'a', historyId: 'h' });

function isDelayed({ registry }, grant, task?) {
  try {
    registry.assertToolsListed({ grant, task, admission: {} });
    return false;
  } catch (error) {
    return error instanceof RunDelayedError;
  }
}

test('an unknown list delays only the runs that may use it, until the server starts', async () => {
  const { setNames } = createServer(undefined);
  createServer(undefined, { name: 'narrow', only: ['get'] });
  const catalog = await createCatalog({ staticNames: ['work'], approval: ['s__pay'] });
  const grants = [undefined, ['!shell'], ['s__pay'], ['narrow__get'], ['narrow__set'], ['work'], []];

  expect(grants.map((grant) => isDelayed(catalog, grant))).toEqual([true, true, true, true, false, false, false]);
  expect(isDelayed(catalog, undefined, { name: 'compact' })).toBe(false);
  setNames(['pay']);
  await waitForTool(catalog, 's__pay');
  expect([isDelayed(catalog, ['s__pay']), catalog.registry.requiresApproval('s__pay')]).toEqual([false, true]);
});

test('a notification replaces the registry, in a stable order, and leaves the previous one unchanged', async () => {
  const { setNames } = createServer(['c', 'a'], { notifies: true });
  const catalog = await createCatalog({ staticNames: ['work'] });
  const previousRegistry = catalog.registry;
  setNames(['b', 'a']);
  await waitForTool(catalog, 's__b');

  expect([getNames(previousRegistry), getNames(catalog.registry)]).toEqual([
    ['work', 's__a', 's__c'],
    ['work', 's__a', 's__b'],
  ]);
});

test.each([true, false])('the tools are listed again after a lost connection, with shared: %s', async (shared) => {
  const { setNames } = createServer(['exit'], { shared });
  const catalog = await createCatalog();
  setNames(['added']);
  await callTool(catalog, 's__exit');

  await waitForTool(catalog, 's__added');
  expect(getNames(catalog.registry)).toEqual(['s__added']);
});

test('a server without notifications is listed every refreshIntervalMs', async () => {
  const { setNames } = createServer(['a'], { refreshIntervalMs: 1, maxConnections: 1 });
  const catalog = await createCatalog();
  setNames(['added']);

  await waitForTool(catalog, 's__added');
  expect(getNames(catalog.registry)).toEqual(['s__added']);
});

test('a colliding name stays with the module, or with the server that has the longer name', async () => {
  const { setNames } = createServer([], { notifies: true });
  createServer(['c'], { name: 's__b' });
  const catalog = await createCatalog({ staticNames: ['s__a'] });
  setNames(['a', 'b__c', 'd']);
  await waitForTool(catalog, 's__d');

  expect([(await callTool(catalog, 's__a')).text, (await callTool(catalog, 's__b__c')).text]).toEqual(['static', 'c']);
  expect(catalog.getProblems()).toEqual([
    '"s__a" of tools.mcp.s is not offered: tools.module has a tool of that name.',
    '"s__b__c" of tools.mcp.s is not offered: tools.mcp.s__b has a tool of that name.',
  ]);
});

test('a list that renames a tool of tools.approval is rejected', async () => {
  const { setNames } = createServer(['delete'], { notifies: true });
  const catalog = await createCatalog({ approval: ['s__delete'] });
  setNames(['remove']);
  await waitUntil(() => catalog.getProblems().some((problem) => problem.includes('"s__delete" names no tool')));

  expect(getNames(catalog.registry)).toEqual(['s__delete']);
});

test('a pattern of tools.approval that no server can match stops the start', async () => {
  createServer(['delete']);

  await expect(createCatalog({ approval: ['t__delete'] })).rejects.toThrow('"t__delete" names no tool');
});
