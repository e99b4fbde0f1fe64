import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Client } from '#libs/client';
import { ApiClient } from '../support/api-client.ts';
import { sendRequest, EventStreamReader, expectProblem, type RequestOptions } from '../support/http.ts';
import { SteerqProcess, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const LISTED_ORIGIN = 'https://app.example.com';
const UNLISTED_ORIGIN = 'https://other.example.com';
const STATUS_COMMAND = { text: '/status' };

describe('with no token', () => {
  const cluster = useCluster({ config: { access: { origins: [`${LISTED_ORIGIN.toUpperCase()}/`] } } });
  const postStatus = (headers: RequestOptions['headers'], session = cluster.createSession()) =>
    sendRequest(cluster.api.getNextUrl(), `${session.path}/messages`, { body: STATUS_COMMAND, headers });

  it.each([UNLISTED_ORIGIN, 'null', 'http://127.0.0.1:1', `${LISTED_ORIGIN}.example.org`])(
    'rejects the Origin %s',
    async (origin) => {
      const session = cluster.createSession();
      const response = await postStatus({ origin, 'content-type': 'text/plain' }, session);
      expect(response).toEqual(expectProblem(403, 'forbidden', "The request's Origin is not in access.origins."));
      expect([response.headers['access-control-allow-origin'], await session.getView()]).toEqual([
        undefined,
        undefined,
      ]);
    },
  );

  it.each(['example.com', 'localhost.example.com:4100', '127.0.0.1.example.com'])(
    'rejects the Host %s',
    async (host) => {
      const detail = 'The Host must be localhost or a loopback address, unless STEERQ_TOKEN is set.';
      expect(await postStatus({ host, origin: `http://${host}`, 'sec-fetch-site': 'same-origin' })).toEqual(
        expectProblem(403, 'forbidden', detail),
      );
      expect(await sendRequest(cluster.api.getNextUrl(), '/admin/queues', { headers: { host } })).toEqual(
        expectProblem(403, 'forbidden', detail),
      );
    },
  );

  it.each(['localhost:4100', 'LOCALHOST', '[::1]:4100', '127.0.0.1:9'])('accepts its own pages at %s', async (host) => {
    expect((await postStatus({ host, origin: `http://${host}` })).status).toBe(202);
  });

  it.each(['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip', 'via', 'cf-connecting-ip'])(
    'rejects a request with the proxy header %s, except on a public route',
    async (name) => {
      const headers = { [name]: '192.0.2.1' };
      const detail = `The request has the header ${name}, so it came through a proxy. Set STEERQ_TOKEN to serve such requests.`;
      expect(await postStatus(headers)).toEqual(expectProblem(403, 'forbidden', detail));
      expect((await sendRequest(cluster.api.getNextUrl(), '/healthz', { headers })).status).toBe(200);
    },
  );

  it('accepts a listed origin', async () => {
    const { status, headers } = await postStatus({ origin: LISTED_ORIGIN });
    expect([status, headers['access-control-allow-origin']]).toEqual([202, LISTED_ORIGIN]);
  });

  it('does not listen beyond loopback', async () => {
    // An address reserved for documentation, which no interface has.
    const args = ['serve', '--role', 'api', '--host', '192.0.2.1', '--port', '0'];
    const steerq = new SteerqProcess(args, { STEERQ_REDIS_URL: cluster.redis.url, STEERQ_TOKEN: ' ' });
    expect((await steerq.waitForExit()).code).toBe(1);
    expect(steerq.output).toContain('Listening on 192.0.2.1 opens steerq to other machines. Set STEERQ_TOKEN');
  });
});

describe('with a token', () => {
  const OPERATOR_TOKEN = 'operator-token-for-tests';
  const KEY_SECRET = 'bot-key-secret-for-tests';
  const cluster = useCluster({
    // Tokens and cookies must be valid on every replica.
    apis: 2,
    workers: 1,
    env: { STEERQ_TOKEN: OPERATOR_TOKEN },
    config: {
      access: {
        keys: { bot: { secret: KEY_SECRET, prefix: 'session-' } },
        origins: [LISTED_ORIGIN],
        roles: { guest: { commands: ['status'], tools: ['read'] }, staff: {} },
      },
    },
  });

  const callApi = (path: string, request?: RequestOptions) => sendRequest(cluster.api.getNextUrl(), path, request);
  const callAs = (token: string, path: string, request: RequestOptions = {}) =>
    callApi(path, { ...request, headers: { authorization: `Bearer ${token}`, ...request.headers } });
  const logIn = (token: string, query = '', headers = {}) =>
    callApi(`/login${query}`, {
      body: new URLSearchParams({ token }).toString(),
      headers: { 'content-type': 'application/x-www-form-urlencoded', ...headers },
    });
  const createLoginCookie = async (): Promise<string> =>
    (await logIn(OPERATOR_TOKEN)).headers['set-cookie'][0].split(';')[0];

  async function mintToken({ key }: { key: string }, fields = {}): Promise<string> {
    const body = { session: key, sender: { id: 'u1', role: 'guest' }, route: { account: key }, ...fields };
    const response = await callAs(KEY_SECRET, '/v1/tokens', { body });
    expect([response.status, response.body]).toEqual([
      201,
      { token: expect.any(String), expiresAt: expect.any(Number) },
    ]);
    return response.body.token;
  }

  it.each([
    '/v1/sessions/a/events',
    '/%761/sessions/a/events',
    '/docs',
    '/docs/openapi.json',
    '/admin/queues/api/queues',
  ])('serves %s only to its holder', async (path) => {
    const missing = await callApi(path);
    expect(missing).toEqual(expectProblem(401, 'unauthorized', 'Send a token or key as "Authorization: Bearer".'));
    expect(missing.headers['www-authenticate']).toBe('Bearer');
    for (const invalidToken of ['', OPERATOR_TOKEN.slice(0, -1), `${OPERATOR_TOKEN}x`, 'a.b.c'])
      expect((await callAs(invalidToken, path)).status).toBe(401);
    expect((await callApi(`${path}?access_token=${OPERATOR_TOKEN}`)).status).toBe(401);
    expect(
      (
        await callApi(path, {
          headers: { authorization: `bearer  ${OPERATOR_TOKEN}`, host: 'example.com', 'x-forwarded-for': '192.0.2.1' },
        })
      ).status,
    ).toBe(200);
  });

  it('serves the probes without credentials', async () => {
    expect([(await callApi('/healthz')).status, (await callApi('/readyz')).status]).toEqual([200, 200]);
  });

  it('does not start with keys alone', async () => {
    const args = ['serve', '--role', 'api', '--config', cluster.configFile, '--port', '0'];
    const steerq = new SteerqProcess(args, { STEERQ_REDIS_URL: cluster.redis.url });
    expect((await steerq.waitForExit()).code).toBe(1);
    expect(steerq.output).toContain('access.keys needs STEERQ_TOKEN');
  });

  it('does not start with a short token, and starts no Redis', async () => {
    const dataDirectory = join(dirname(cluster.configFile), 'data');
    const steerq = new SteerqProcess(['serve', '--port', '0'], {
      STEERQ_TOKEN: 'x'.repeat(15),
      STEERQ_DATA_DIR: dataDirectory,
    });
    await waitUntil(() => steerq.exit ?? steerq.output.includes('listening'));
    expect([(await steerq.terminate()).code, existsSync(dataDirectory)]).toEqual([1, false]);
    expect(steerq.output).toContain('at least 16 characters, and has 15. Make one with `openssl rand -hex 32`.');
  });

  it('rate-limits wrong credentials of every kind from one address, and still admits valid ones', async () => {
    const session = cluster.createSession();
    const [browserToken, shortLivedToken] = [await mintToken(session), await mintToken(session, { ttlSeconds: 1 })];
    const cookie = await createLoginCookie();
    const eventsPath = `${session.path}/events`;
    const sendFromAddress = (path: string, headers = {}, body?: string) =>
      sendRequest(cluster.apis[0].url, path, {
        headers: { connection: 'close', ...headers },
        body,
        localAddress: '127.0.0.2',
      });
    const sendBearer = (token: string) => sendFromAddress(eventsPath, { authorization: `Bearer ${token}` });
    const sendWrongCredentials = () => [
      sendBearer('wrong'),
      sendFromAddress('/login', {}, 'token=wrong'),
      sendFromAddress(`${eventsPath}?access_token=wrong`),
      sendFromAddress(eventsPath, { cookie: 'steerq_login=wrong' }),
      sendFromAddress(eventsPath, { authorization: 'Bearer wrong', 'x-forwarded-for': '192.0.2.1' }),
    ];
    const getStatuses = async (requests) => (await Promise.all(requests)).map(({ status }) => status);
    await waitUntil(async () => (await sendBearer(shortLivedToken)).status === 401);

    expect(await getStatuses(Array.from({ length: 6 }, sendWrongCredentials).flat())).toEqual(Array(30).fill(401));
    for (const { status, headers } of await Promise.all(sendWrongCredentials()))
      expect([status, headers['retry-after']]).toEqual([429, expect.stringMatching(/^[1-6]\d$/)]);

    const validRequests = [
      ...[OPERATOR_TOKEN, KEY_SECRET, browserToken].map(sendBearer),
      sendFromAddress(eventsPath, { cookie }),
      sendFromAddress('/login', {}, `token=${OPERATOR_TOKEN}`),
    ];
    expect(await getStatuses(validRequests)).toEqual([200, 200, 200, 200, 303]);
    const unlimitedRequests = [
      sendFromAddress(eventsPath),
      sendBearer(shortLivedToken),
      sendFromAddress('/', { cookie: 'steerq_login=wrong', accept: 'text/html' }),
      sendRequest(cluster.apis[0].url, eventsPath, { headers: { authorization: 'Bearer wrong' } }),
    ];
    expect(await getStatuses(unlimitedRequests)).toEqual([401, 401, 303, 401]);
  });

  describe('logging out', () => {
    const logOut = (cookie: string) =>
      sendRequest(cluster.apis[0].url, '/logout', { method: 'POST', headers: { cookie } });
    const getReplicaStatuses = (cookie: string, path = '/v1/sessions') =>
      Promise.all(cluster.apis.map(async ({ url }) => (await sendRequest(url, path, { headers: { cookie } })).status));

    it('revokes that cookie alone, ends its streams on every replica, and survives restarts', async () => {
      const [cookie, otherCookie] = await Promise.all([createLoginCookie(), createLoginCookie()]);
      const session = cluster.createSession();
      const [stream, otherStream] = await Promise.all(
        [cookie, otherCookie].map((value) =>
          EventStreamReader.start(cluster.apis[1].url, `${session.path}/events`, { cookie: value }),
        ),
      );

      expect((await logOut(cookie)).status).toBe(303);
      expect(await getReplicaStatuses(cookie)).toEqual([401, 401]);
      expect(await getReplicaStatuses(cookie, '/')).toEqual([401, 401]);
      await waitUntil(() => stream.closed);
      await session.send('/status');
      await waitUntil(() => otherStream.hasEvent('message.received'));
      otherStream.close();

      const [revocationKey] = await cluster.redis.call('KEYS', 'steerq:revoked-login:*');
      expect((await cluster.redis.call('TTL', revocationKey)) / 3600).toBeCloseTo(12, 1);
      await Promise.all([cluster.apis[0].kill(), cluster.redis.kill()]);
      await cluster.resetFaults();
      expect([await getReplicaStatuses(cookie), await getReplicaStatuses(otherCookie)]).toEqual([
        [401, 401],
        [200, 200],
      ]);
    });

    it("withholds the reply from that cookie's pending long poll", async () => {
      const cookie = await createLoginCookie();
      const session = cluster.createSession();
      const client = new ApiClient(() => [cluster.apis[0].url], { cookie });
      const poll = client.sendRequest('POST', `${session.path}/messages?wait=true`, { text: session.key });
      const request = await session.model.takeNext();

      await logOut(cookie);
      request.sendReply('Done');

      const { status, body } = await poll;
      expect([status, body.reply]).toEqual([202, undefined]);
    });

    it('works while Redis is at maxmemory', async () => {
      const cookie = await createLoginCookie();
      await cluster.redis.call('CONFIG', 'SET', 'maxmemory', 1);
      try {
        expect([(await logOut(cookie)).status, await getReplicaStatuses(cookie)]).toEqual([303, [401, 401]]);
      } finally {
        await cluster.redis.call('CONFIG', 'SET', 'maxmemory', 0);
      }
    });

    it("reports a failure during a Redis outage, in which a cookie gets only the console's page", async () => {
      const cookie = await createLoginCookie();
      const stream = await EventStreamReader.start(cluster.apis[0].url, '/v1/sessions/a/events', { cookie });
      await cluster.redis.kill();

      const { status, headers, body } = await logOut(cookie);
      expect([status, headers['set-cookie']]).toEqual([503, undefined]);
      expect(body).toContain('You are still logged in, because Redis is unavailable.');
      expect(await getReplicaStatuses(cookie, '/docs')).toEqual([503, 503]);
      expect(await getReplicaStatuses(cookie, '/')).toEqual([200, 200]);
      await waitUntil(() => stream.closed);
    });
  });

  describe('the login page', () => {
    it('exchanges the token for a cookie that every replica accepts', async () => {
      const { location } = (await callApi('/admin/queues', { headers: { accept: 'text/html' } })).headers;
      expect(location).toBe('/login?next=%2Fadmin%2Fqueues');
      expect((await callApi(location)).body).toContain('<form method="post">');

      const { status, headers } = await logIn(` ${OPERATOR_TOKEN}\n`, '?next=%2Fadmin%2Fqueues');
      const [cookie, ...attributes] = headers['set-cookie'][0].split('; ');
      expect([status, headers.location, attributes]).toEqual([
        303,
        '/admin/queues',
        ['Max-Age=43200', 'Path=/', 'HttpOnly', 'SameSite=Strict'],
      ]);
      for (const { url } of cluster.apis)
        expect((await sendRequest(url, '/docs', { headers: { cookie } })).status).toBe(200);

      const url = cluster.api.getNextUrl();
      const postFrom = async (origin: string) =>
        (
          await sendRequest(url, `${cluster.createSession().path}/messages`, {
            body: STATUS_COMMAND,
            headers: { cookie, origin },
          })
        ).status;
      expect([await postFrom(url), await postFrom('http://127.0.0.1:1'), await postFrom(LISTED_ORIGIN)]).toEqual([
        202, 401, 401,
      ]);
      expect((await callAs(cookie.split('=')[1], '/docs')).status).toBe(401);
    });

    it('sets no cookie for an invalid token, a key or a cross-origin form', async () => {
      const responses = [
        await logIn('wrong'),
        await logIn(KEY_SECRET),
        await logIn(OPERATOR_TOKEN, '', { origin: UNLISTED_ORIGIN }),
      ];
      expect(responses.map(({ status, headers }) => [status, headers['set-cookie']])).toEqual([
        [401, undefined],
        [401, undefined],
        [403, undefined],
      ]);
      expect(responses[2]).toEqual(expectProblem(403, 'forbidden', "Log in from steerq's own page."));
    });

    it.each([UNLISTED_ORIGIN, '//example.com', '/\\example.com', '/\t/example.com'])(
      'does not redirect to %j',
      async (next) => {
        expect((await logIn(OPERATOR_TOKEN, `?next=${encodeURIComponent(next)}`)).headers.location).toBe('/');
      },
    );
  });

  describe('a key', () => {
    it('accesses only sessions under its prefix', async () => {
      expect(
        (await callAs(KEY_SECRET, `${cluster.createSession().path}/messages`, { body: STATUS_COMMAND })).status,
      ).toBe(202);
      const detail = 'This key may access only sessions that start with "session-".';
      for (const route of [
        'GET ',
        'GET /events',
        'POST /messages',
        'POST /stop',
        'GET /messages/a',
        'PATCH /messages/a',
        'DELETE /messages/a',
      ]) {
        const [method, path] = route.split(' ');
        expect(await callAs(KEY_SECRET, `/v1/sessions/other-session-1${path}`, { method })).toEqual(
          expectProblem(403, 'forbidden', detail),
        );
      }
      expect(await callAs(KEY_SECRET, '/v1/tokens', { body: { session: 'other', sender: { id: 'u1' } } })).toEqual(
        expectProblem(403, 'forbidden', detail),
      );
      expect(await callAs(KEY_SECRET, '/admin/queues/api/queues')).toEqual(
        expectProblem(403, 'forbidden', 'This needs the operator token.'),
      );
    });

    it.each(['gust', 'operator'])('cannot assert the role %s, which is not configured', async (role) => {
      const body = { text: 'A', sender: { role } };
      const response = await callAs(KEY_SECRET, `${cluster.createSession().path}/messages`, { body });
      expect(response).toEqual(expectProblem(400, 'invalid', `sender.role "${role}" is not one of access.roles.`));
    });

    it('cannot mint a token with an unknown view', async () => {
      const body = { session: 'session-1', sender: { id: 'u1' }, view: 'all' };
      expect(await callAs(KEY_SECRET, '/v1/tokens', { body })).toEqual(
        expectProblem(400, 'invalid', 'view must be one of chat, full.'),
      );
    });

    it('must name the sender of a token', async () => {
      const response = await callAs(KEY_SECRET, '/v1/tokens', { body: { session: 'session-1', sender: {} } });
      expect(response).toEqual(expectProblem(400, 'invalid', expect.stringMatching(/^sender\.id is required/)));
    });
  });

  describe('a browser token', () => {
    it('posts as its own sender and route, on every replica', async () => {
      const session = cluster.createSession();
      const headers = { authorization: `Bearer ${await mintToken(session)}` };
      for (const { url } of cluster.apis) {
        const { body } = await sendRequest(url, `${session.path}/messages`, { body: STATUS_COMMAND, headers });
        expect([body.sender, body.route]).toEqual([{ id: 'u1', role: 'guest' }, { account: session.key }]);
      }
    });

    it('reads the chat view through the client, in pages and live', async () => {
      const session = cluster.createSession();
      const url = cluster.api.getNextUrl();
      const claims = { session: session.key, sender: { id: 'u1' } };
      const { token } = await new Client({ url, token: KEY_SECRET }).mintToken(claims);
      const reader = new Client({ url, token }).session<'chat'>(session.key);
      (await session.startRunAtToolCall('A', {}, { name: 'work', id: 'c1', args: { q: 'x' } })).returnResult();
      const request = await session.model.takeNext();

      const followed = [];
      for await (const item of reader.follow()) {
        followed.push(item);
        if (item.type === 'tool.finished') request.sendReply('Done');
        if (item.type === 'run.ended') break;
      }
      const events = await Array.fromAsync(reader.events());
      expect(followed.filter(({ type }) => type !== 'delta')).toEqual(events);
      expect(
        events.filter(({ type }) => type === 'assistant.message').map(({ text, toolCalls }) => [text, toolCalls]),
      ).toEqual([
        ['', [{ id: 'c1', name: 'work' }]],
        ['Done', []],
      ]);
    });

    it('cannot impersonate another sender, access another session or mint a token', async () => {
      const session = cluster.createSession();
      const token = await mintToken(session);
      const fixedClaimsDetail = 'This token sets the sender and the route, so omit them.';
      for (const fields of [
        { sender: { id: 'u1', role: 'staff' } },
        { sender: { id: 'u1' } },
        { route: { chat: '1' } },
      ])
        expect(await callAs(token, `${session.path}/messages`, { body: { ...STATUS_COMMAND, ...fields } })).toEqual(
          expectProblem(403, 'forbidden', fixedClaimsDetail),
        );
      expect(await callAs(token, `${session.path}/stop`, { body: { sender: {} } })).toEqual(
        expectProblem(403, 'forbidden', fixedClaimsDetail),
      );
      expect(await callAs(token, `${session.path}x/events`)).toEqual(
        expectProblem(403, 'forbidden', 'This token is for another session.'),
      );
      expect(await callAs(token, '/docs')).toEqual(expectProblem(403, 'forbidden', 'This needs the operator token.'));
      expect((await callApi('/docs', { headers: { cookie: `steerq_login=${token}` } })).status).toBe(401);
      const minted = await callAs(token, '/v1/tokens', { body: { session: session.key, sender: { id: 'u1' } } });
      expect(minted).toEqual(expectProblem(403, 'forbidden', 'Only one of access.keys can mint a browser token.'));
      expect(await session.getView()).toBeUndefined();
    });

    it('is rejected if its claims are modified', async () => {
      const [first, second] = [cluster.createSession(), cluster.createSession()];
      const [header, , signature] = (await mintToken(first)).split('.');
      const [, claims] = (await mintToken(second)).split('.');
      expect((await callAs([header, claims, signature].join('.'), `${second.path}/events`)).status).toBe(401);
    });

    it("has only its role's tools, and cannot end a run that its role may not stop", async () => {
      const session = cluster.createSession();
      const token = await mintToken(session);
      await callAs(token, `${session.path}/messages`, { body: { id: 'a', text: 'A' } });
      const request = await session.model.takeNext();
      expect(request.toolNames).toEqual(['read']);

      expect((await callAs(token, `${session.path}/stop`, { method: 'POST' })).status).toBe(403);
      for (const body of [{ text: '/stop' }, { text: '/new' }, { text: 'B', mode: 'interrupt' }])
        await callAs(token, `${session.path}/messages`, { body });
      request.sendReply('Hello');
      expect((await session.waitForFinalStatus({ id: 'a' })).status).toBe('answered');
    });

    it('edits and withdraws only its own messages', async () => {
      const session = cluster.createSession();
      const token = await mintToken(session);
      await session.startRunAtModelCall('A');
      await callAs(token, `${session.path}/messages`, { body: { id: 'own', text: 'B', mode: 'followup' } });
      const otherAuthors = [
        {},
        { sender: { id: 'u2', role: 'guest' } },
        { sender: { id: 'u1', role: 'staff' } },
        { sender: { id: 'u1', role: 'guest' }, route: { chat: '2' } },
      ];
      const editAndWithdraw = async (id: string) => [
        (await callAs(token, `${session.path}/messages/${id}`, { method: 'PATCH', body: { text: 'changed' } })).status,
        (await callAs(token, `${session.path}/messages/${id}`, { method: 'DELETE' })).status,
      ];
      for (const fields of otherAuthors)
        expect(await editAndWithdraw((await session.send('C', { mode: 'followup', ...fields })).id)).toEqual([
          403, 403,
        ]);
      expect(await editAndWithdraw('own')).toEqual([200, 200]);
      expect((await session.getView()).waiting.map(({ text }) => text)).toEqual(['C', 'C', 'C', 'C']);
      await session.stop();
    });

    it('streams its session from a listed origin until it expires', async () => {
      const session = cluster.createSession();
      const path = `${session.path}/events?access_token=${await mintToken(session, { ttlSeconds: 3 })}`;
      const stream = await EventStreamReader.start(cluster.api.getNextUrl(), path, { origin: LISTED_ORIGIN });
      expect(stream.response.headers['access-control-allow-origin']).toBe(LISTED_ORIGIN);
      await session.send('/status');
      await waitUntil(() => stream.hasEvent('message.received'));
      await waitUntil(() => stream.closed);
      expect((await callApi(path)).status).toBe(401);
    });

    it('ends its long poll when it expires', async () => {
      const session = cluster.createSession();
      const { id } = await session.send('A');
      const request = await session.model.takeNext();
      const token = await mintToken(session, { ttlSeconds: 3 });

      const { status, body } = await callAs(token, `${session.path}/messages/${id}?wait=true`);

      expect([status, body.status]).toEqual([202, 'active']);
      request.sendReply('Done');
    });

    it('opens at most 32 streams', async () => {
      const session = cluster.createSession();
      const path = `${session.path}/events?access_token=${await mintToken(session)}`;
      const url = cluster.api.getNextUrl();
      const streams = await Promise.all(Array.from({ length: 32 }, () => EventStreamReader.start(url, path)));
      await expect(EventStreamReader.start(url, path)).rejects.toThrow(/^429: .*has 32 event streams open/);
      for (const stream of streams) stream.close();
      (await waitUntil(() => EventStreamReader.start(url, path).catch(() => undefined))).close();
    });
  });

  it('sets CORS headers, on errors too, only for listed origins', async () => {
    const getAllowedOrigin = async (origin: string, request: RequestOptions = {}) =>
      (await callApi('/v1/sessions/a/messages/b', { ...request, headers: { origin, ...request.headers } })).headers[
        'access-control-allow-origin'
      ];
    const preflight = { method: 'OPTIONS', headers: { 'access-control-request-method': 'PATCH' } };
    expect([await getAllowedOrigin(LISTED_ORIGIN, preflight), await getAllowedOrigin(LISTED_ORIGIN)]).toEqual([
      LISTED_ORIGIN,
      LISTED_ORIGIN,
    ]);
    expect([await getAllowedOrigin(UNLISTED_ORIGIN, preflight), await getAllowedOrigin(UNLISTED_ORIGIN)]).toEqual([
      undefined,
      undefined,
    ]);
  });

  it('has logged no secret', () => {
    const output = cluster.processes.map(({ steerq }) => steerq.output).join();
    expect(output).not.toMatch(new RegExp(`${OPERATOR_TOKEN}|${KEY_SECRET}|eyJ`));
  });
});

describe('with a workspace', () => {
  const KEY_SECRET = 'bot-key-secret-for-tests';
  // Without a worker, every message keeps waiting.
  const cluster = useCluster({
    workers: 0,
    env: { STEERQ_TOKEN: 'operator-token-for-tests' },
    config: {
      runtime: { kind: 'codex', workspace: import.meta.dirname },
      access: { keys: { bot: { secret: KEY_SECRET, prefix: '' } }, roles: { staff: {} } },
    },
  });
  const callAs = (token: string, path: string, request: RequestOptions) =>
    sendRequest(cluster.api.getNextUrl(), path, { ...request, headers: { authorization: `Bearer ${token}` } });

  it("does not let a browser token edit its sender's message that has the shell", async () => {
    const session = cluster.createSession();
    const sender = { id: 'u1', role: 'staff' };
    const { token } = (await callAs(KEY_SECRET, '/v1/tokens', { body: { session: session.key, sender } })).body;
    await callAs(KEY_SECRET, `${session.path}/messages`, { body: { id: 'from-key', text: 'A', sender } });
    await callAs(token, `${session.path}/messages`, { body: { id: 'from-browser', text: 'B' } });
    const editMessage = (credential: string, id: string) =>
      callAs(credential, `${session.path}/messages/${id}`, { method: 'PATCH', body: { text: 'changed' } });

    expect(await editMessage(token, 'from-key')).toEqual(
      expectProblem(403, 'forbidden', 'The message may use a tool that the editor may not. Send a new message.'),
    );
    expect((await editMessage(token, 'from-browser')).status).toBe(200);
    expect((await editMessage(KEY_SECRET, 'from-key')).status).toBe(200);
    await session.stop();
  });
});
