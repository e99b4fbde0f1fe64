import { Client } from '#libs/client';
import { sendRequest, expectProblem } from '../support/http.ts';
import { replyWithEcho, waitUntil, type Session } from '../support/index.ts';
import { findKeysContaining } from '../support/redis-dump.ts';
import { useCluster } from '../support/use-cluster.ts';

const OPERATOR_TOKEN = 'operator-token-of-the-retention-tests';
const BOT = 'bot-key-of-the-retention-tests-0123456789';
const note = { name: 'note.txt', mediaType: 'text/plain', data: Buffer.from('a note').toString('base64') };

const cluster = useCluster({
  // An erasure must invalidate another replica's cache, and fence a suspended worker.
  apis: 2,
  workers: 1,
  env: { STEERQ_TOKEN: OPERATOR_TOKEN },
  config: {
    access: { keys: { bot: { secret: BOT, prefix: 'bot.' } } },
    // No process has the channels role, so deliveries stay queued.
    channels: { webhook: { url: 'http://127.0.0.1/unused', secret: `whsec_${'A'.repeat(32)}` } },
  },
});
const createClient = (token = OPERATOR_TOKEN) => new Client({ url: cluster.api.getNextUrl(), token });
const getSessionClient = (session: Session) => createClient().session(session.key);
const sendRequestAs = (token: string, method: string, path: string, body?: unknown) =>
  sendRequest(cluster.api.getNextUrl(), path, { method, body, headers: { authorization: `Bearer ${token}` } });

async function createAnsweredSession(...texts: string[]) {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  for (const text of texts) await session.ask(text, { id: text });
  return session;
}

describe('the list of sessions', () => {
  const searchKeys = async (search: string, token?: string) =>
    (await createClient(token).sessions({ search })).sessions.map(({ key }) => key);
  const touchSessions = async (...keys: string[]) => {
    for (const key of keys) await createClient().session(key).send('/status');
  };

  it('shows each state and waiting count, latest activity first', async () => {
    const since = Date.now();
    const idle = await createAnsweredSession('A');
    const busy = cluster.createSession();
    await busy.startRunAtModelCall('A');
    await busy.send('B', { mode: 'followup' });

    const { sessions } = await createClient().sessions({ limit: 2 });
    expect(sessions).toEqual([
      { key: busy.key, state: 'running', waiting: 1, lastActivityAt: expect.any(Number) },
      { key: idle.key, state: 'idle', waiting: 0, lastActivityAt: expect.any(Number) },
    ]);
    expect(sessions[1].lastActivityAt).toBeGreaterThanOrEqual(since);
    expect(sessions[0].lastActivityAt).toBeLessThanOrEqual(Date.now());
    await busy.stop();
  });

  it('pages through every session once', async () => {
    const keys = Array.from({ length: 70 }, (_, index) => `paged-${index}`);
    await touchSessions(...keys);
    const pages: string[][] = [];
    let cursor: string | undefined;
    do {
      const page = await createClient().sessions({ search: 'paged-', limit: 35, cursor });
      pages.push(page.sessions.map(({ key }) => key));
      cursor = page.cursor;
    } while (cursor);
    keys.reverse();
    expect(pages).toEqual([keys.slice(0, 35), keys.slice(35)]);
  });

  it('searches for plain text in any letter case', async () => {
    await touchSessions('Ärger (50%)', 'Привет', '^a.b$', 'axb', 'x[\0]-*');
    expect(await searchKeys(' äRGER (50% ')).toEqual(['Ärger (50%)']);
    expect(await searchKeys('пРИ')).toEqual(['Привет']);
    expect(await searchKeys('^a.b$')).toEqual(['^a.b$']);
    expect(await searchKeys('[\0]-*')).toEqual(['x[\0]-*']);
  });

  it('shows a key only the sessions under its prefix', async () => {
    await touchSessions('bot.one', 'botxone', 'BOT.one', 'my-bot.one');
    expect([await searchKeys('', BOT), await searchKeys('one', BOT)]).toEqual([['bot.one'], ['bot.one']]);
  });
});

describe('export and import', () => {
  it('copy a session with its history, ids and attachments', async () => {
    const source = await createAnsweredSession('A');
    const { attachments } = await source.ask('B', { attachments: [note] } as object);
    const file = await getSessionClient(source).export();
    const events = await source.getEvents();
    const copy = cluster.createSession();

    expect(await getSessionClient(copy).import(file)).toEqual({ key: copy.key, seq: events.length });
    expect(await copy.getEvents()).toEqual(events);
    expect((await sendRequestAs(OPERATOR_TOKEN, 'GET', `${copy.path}/attachments/${attachments![0].id}`)).body).toBe(
      'a note',
    );
    const duplicate = await copy.send('A', { id: 'A', route: { account: source.key } });
    expect(duplicate).toEqual({ ...(await source.getMessage({ id: 'A' })), duplicate: true });

    expect((await copy.ask('C')).reply).toEqual({ text: 're: C' });
    expect(source.model.all.at(-1)!.transcript.slice(0, -2)).toEqual(source.model.all[1].transcript);
  });

  it('cancel the open work in the copy', async () => {
    const source = cluster.createSession();
    const tool = await source.startRunAtToolCall('A');
    await source.send('B', { mode: 'followup' });
    const copy = cluster.createSession();
    await getSessionClient(copy).import(await getSessionClient(source).export());

    expect(await copy.getOutcome()).toEqual({ runs: [['A']], statuses: { A: 'cancelled', B: 'cancelled' } });
    expect(tool.isAborted).toBe(false);
    await source.stop();
  });

  it('accept a file with a byte order mark, CRLF and blank lines', async () => {
    const source = await createAnsweredSession('A');
    const copy = cluster.createSession();
    await getSessionClient(copy).import(
      `\uFEFF${(await getSessionClient(source).export()).replaceAll('\n', '\r\n\r\n')}`,
    );
    expect(await copy.getEvents()).toEqual(await source.getEvents());
  });

  it('store nothing of an invalid file, and overwrite no session', async () => {
    const source = await createAnsweredSession('A');
    const file = await getSessionClient(source).export();
    const copy = cluster.createSession();
    const truncatedFile = file.split('\n').slice(0, -2).join('\n');

    expect(await sendRequestAs(OPERATOR_TOKEN, 'POST', `${copy.path}/import`, truncatedFile)).toEqual(
      expectProblem(400, 'invalid', 'The file is truncated: it lacks its last line.'),
    );
    expect(await findKeysContaining(cluster.redis.url, copy.key)).toEqual([]);
    expect(await sendRequestAs(OPERATOR_TOKEN, 'POST', `${source.path}/import`, file)).toEqual(
      expectProblem(409, 'conflict', `The session "${source.key}" exists. Erase it, or use another key.`),
    );
  });
});

describe('erasing', () => {
  it('ends the run, notifies subscribers, and leaves nothing in any key or job', async () => {
    const session = cluster.createSession();
    await session.ask('/queue followup debounce:5m');
    const tool = await session.startRunAtToolCall('A', { attachments: [note] } as object);
    await session.send('B', { id: 'b' });
    await waitUntil(async () =>
      (await findKeysContaining(cluster.redis.url, session.key)).some((key) => key.includes('jobs')),
    );
    const subscription = await session.followEvents();
    await waitUntil(() => subscription.events.length > 0);

    expect(await getSessionClient(session).erase()).toBe(true);
    expect(await findKeysContaining(cluster.redis.url, session.key)).toEqual([]);
    await waitUntil(() => tool.isAborted);
    await waitUntil(() => subscription.events.filter((event) => 'status' in event && event.status === 'cancelled')[1]);
    expect(await getSessionClient(session).erase()).toBe(false);
    subscription.close();
  });

  it("removes the jobs of unsent deliveries too, and no other session's", async () => {
    const [session, otherSession] = [cluster.createSession(), cluster.createSession()];
    const findRemainingKeys = ({ key }: Session) => findKeysContaining(cluster.redis.url, key);
    const hasDeliveryJob = async (owner: Session) =>
      (await findRemainingKeys(owner)).some((key) => key.includes('deliveries'));
    for (const owner of [session, otherSession]) {
      await owner.ask('/status', { route: { channel: 'webhook' } });
      await waitUntil(() => hasDeliveryJob(owner));
    }

    await getSessionClient(session).erase();
    expect(await findRemainingKeys(session)).toEqual([]);
    expect(await hasDeliveryJob(otherSession)).toBe(true);
  });

  it('leaves no process with a stale cache', async () => {
    const session = await createAnsweredSession('A');
    const replicas = cluster.apis.map((api) => session.withApiClient(cluster.getApiClient(api)));
    for (const replica of replicas) await replica.getView();
    const subscription = await replicas[1].followEvents();
    const before = await session.getEvents();
    await waitUntil(() => subscription.events.length === before.length);

    await replicas[0].api.sendRequest('DELETE', session.path);
    cluster.model.resetHistory(session.key);
    expect(await replicas[1].getView()).toBeUndefined();
    expect((await replicas[1].ask('again', { id: 'A' })).seq).toBe(1);
    expect(session.model.all.at(-1)!.userTexts).toEqual(['again']);

    const after = await session.getEvents();
    await waitUntil(() => subscription.events.length >= before.length + after.length);
    expect(subscription.events).toEqual([...before, ...after]);
    subscription.close();
  });

  it('lets a worker that was suspended meanwhile write nothing back', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    const worker = cluster.findWorker(tool);
    worker.suspendProcess();
    await getSessionClient(session).erase();
    worker.resumeProcess();

    await waitUntil(() => tool.isAborted);
    await createAnsweredSession('the worker goes on');
    expect(await findKeysContaining(cluster.redis.url, session.key)).toEqual([]);
  });

  it('is not what a withdrawal of ".." turns into', async () => {
    const session = await createAnsweredSession('A');
    expect((await cluster.api.sendRequest('DELETE', `${session.path}/messages/..`)).status).toBe(400);
    expect(await session.getView()).toBeDefined();
  });
});

test('a key may export and erase its own sessions, and a browser token may do none of this', async () => {
  await createClient(BOT).session('bot.mine').send('/status');
  const { token } = (await sendRequestAs(BOT, 'POST', '/v1/tokens', { session: 'bot.mine', sender: { id: 'example' } }))
    .body;
  const getStatuses = async (secret: string, key: string) => [
    (await sendRequestAs(secret, 'GET', '/v1/sessions')).status,
    (await sendRequestAs(secret, 'GET', `/v1/sessions/${key}/export`)).status,
    (await sendRequestAs(secret, 'POST', `/v1/sessions/${key}/import`, '')).status,
    (await sendRequestAs(secret, 'DELETE', `/v1/sessions/${key}`)).status,
  ];
  expect(await getStatuses(token, 'bot.mine')).toEqual([403, 403, 403, 403]);
  expect(await getStatuses(BOT, 'other')).toEqual([200, 403, 403, 403]);
  expect(await getStatuses(BOT, 'bot.mine')).toEqual([200, 200, 403, 200]);
});
