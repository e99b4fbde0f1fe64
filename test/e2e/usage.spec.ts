import { readFile, writeFile } from 'node:fs/promises';
import { Client } from '#libs/client';
import { SteerqProcess, type ModelRequest, type Session } from '../support/index.ts';
import { ModelServer } from '../support/model-server.ts';
import { useCluster } from '../support/use-cluster.ts';

const TOKEN = 'an-operator-token-for-this-test';
const SHOP_KEY = 'the-secret-of-the-shop-key';
const modelServer = new ModelServer();
const cluster = useCluster({
  modelServer,
  env: {
    STEERQ_TOKEN: TOKEN,
    get MODEL_URL() {
      return modelServer.baseUrl;
    },
  },
  config: {
    model: { fallback: { name: 'spare', baseUrl: '${MODEL_URL}' } },
    access: { keys: { Shop: { secret: SHOP_KEY, prefix: 'session-' } } },
    tenants: { capped: { tokensPerDay: 1000 } },
  },
});

afterEach(() => (modelServer.handler = undefined));

const createClient = (token = TOKEN): Client => new Client({ url: cluster.api.getNextUrl(), token });

function replyWithUsage(request: ModelRequest): void {
  request.reportUsage(600, 60);
  request.sendReply('Done');
}

function createAnsweringSession(): Session {
  const session = cluster.createSession();
  session.model.setHandler(replyWithUsage);
  return session;
}

async function runUsageCommand(...args: string[]): Promise<string> {
  const program = new SteerqProcess(['usage', '--url', cluster.api.getNextUrl(), ...args], { STEERQ_TOKEN: TOKEN });
  await program.waitForExit();
  return program.output;
}

test('replies and compactions count under the model that answered, and a key reads only its own', async () => {
  const [session, other] = [cluster.createSession(), cluster.createSession()];
  modelServer.handler = (request) =>
    request.isSummaryRequest && request.body.model === 'gated' ? request.sendError(401) : replyWithUsage(request);
  const shop = createClient(SHOP_KEY);
  await shop.session(session.key).ask('A');
  await shop.session(session.key).ask('/compact');
  await other.ask('B');
  await Promise.all([session.waitUntilIdle(), other.waitUntilIdle()]);

  const day = new Date().toISOString().slice(0, 10);
  const counts = { day, agent: 'default', runCount: 1, inputTokens: 600, outputTokens: 60 };
  const rows = ['gated', 'spare'].map((model) => ({ ...counts, tenant: 'shop', model }));
  expect(await shop.usage()).toEqual({ rows });
  expect(await createClient().usage()).toEqual({ rows: [{ ...counts, tenant: 'default', model: 'gated' }, ...rows] });
  expect(await createClient().usage({ to: '2020-01-31' })).toEqual({ rows: [] });
  await expect(shop.usage({ tenant: 'default' })).rejects.toMatchObject({ status: 403 });

  const [table, json, error] = await Promise.all([
    runUsageCommand('--tenant', ' SHOP '),
    runUsageCommand('--tenant', 'shop', '--from', day, '--json'),
    runUsageCommand('--from', 'Monday'),
  ]);
  expect(table.split('\n')).toEqual([
    'DAY (UTC)   TENANT  AGENT    MODEL  RUNS  INPUT TOKENS  OUTPUT TOKENS',
    `${day}  shop    default  gated     1           600             60`,
    `${day}  shop    default  spare     1           600             60`,
    'TOTAL                                  2          1200            120',
    '',
  ]);
  expect(JSON.parse(json)).toEqual({ rows });
  expect(error).toBe('steerq: from must be a date as YYYY-MM-DD.\n');
});

test("a spent budget fails a tenant's messages on every worker, until it is raised and they are retried", async () => {
  const sessions = [createAnsweringSession(), createAnsweringSession(), createAnsweringSession()];
  const askAsTenant = (session: Session) => session.ask('A', { tenant: 'capped' });
  expect((await askAsTenant(sessions[0])).status).toBe('answered');
  expect((await askAsTenant(sessions[1])).status).toBe('answered');
  const otherProcess = cluster.getApiClient(await cluster.startProcess('all'));

  expect((await askAsTenant(sessions[2].withApiClient(otherProcess))).notice).toEqual({
    code: 'budget',
    text: "This service has used today's token budget. It renews at midnight UTC. Send /retry after that.",
  });
  expect(sessions[2].model.all).toEqual([]);
  expect((await createAnsweringSession().ask('B')).status).toBe('answered');

  await writeFile(cluster.configFile, (await readFile(cluster.configFile, 'utf8')).replace(':1000}', ':9000}'));
  await Promise.all(cluster.workers.map((worker) => worker.kill()));
  await cluster.replaceExitedProcesses();
  await sessions[2].ask('/retry');
  expect((await sessions[2].waitForEvent('run.ended', 2)).outcome).toBe('completed');
});
