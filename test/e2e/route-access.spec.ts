// Every route that a process of any role registers, against every kind of caller.
import type { OutgoingHttpHeaders } from 'node:http';
import { EventStreamReader, sendRequest, type RequestOptions } from '../support/http.ts';
import { getBody, waitUntil, type Session } from '../support/index.ts';
import { ChannelsCluster, FakeSlack, FakeTelegram } from '../support/platforms/index.ts';

const OPERATOR_TOKEN = 'operator-token-for-tests';
const INSIDE_KEY = 'key-with-a-matching-prefix';
const OUTSIDE_KEY = 'key-with-another-prefix';
const SENDER = { id: 'u1', role: 'manager' };
/** The matrix sends no bodies, so this session gets no message and starts no run. */
const EMPTY_SESSION_KEY = 'webhook:empty';

const UNAUTHENTICATED = ['none', 'wrong', 'revokedCookie'];
const OPERATORS = ['operator', 'cookie'];
const OWN_TOKENS = ['chatToken', 'fullToken'];
const CALLERS = [
  ...UNAUTHENTICATED,
  ...OPERATORS,
  'insideKey',
  'outsideKey',
  ...OWN_TOKENS,
  'otherChatToken',
  'otherFullToken',
];

/** The callers that each class of route admits. */
const ADMITTED_CALLERS = {
  public: CALLERS,
  /** It takes a secret of its own: a form field, or a platform's signature. */
  ownSecret: [],
  admin: OPERATORS,
  list: [...OPERATORS, 'insideKey', 'outsideKey'],
  mint: ['insideKey'],
  manage: [...OPERATORS, 'insideKey'],
  use: [...OPERATORS, 'insideKey', ...OWN_TOKENS],
} satisfies Record<string, string[]>;
type RouteClass = keyof typeof ADMITTED_CALLERS;

/** The routes that a browser token may use, with requests that succeed, in this order, on `createMarkedSession`. */
const BROWSER_REQUESTS: Record<string, { query?: string; id?: string; body?: object }[]> = {
  'GET /v1/sessions/:key': [{}],
  'POST /v1/sessions/:key/messages': [
    { body: { id: 'waiting', text: 'B', mode: 'followup' } },
    { body: { text: '/status' }, query: '?wait=true' },
    { body: { text: '/approve unknown' }, query: '?wait=true' },
  ],
  'GET /v1/sessions/:key/messages/:id': [{ id: 'first' }, { id: 'denial' }, { id: 'denial', query: '?wait=true' }],
  'PATCH /v1/sessions/:key/messages/:id': [{ id: 'waiting', body: { text: 'C' } }],
  'DELETE /v1/sessions/:key/messages/:id': [{ id: 'waiting' }],
  'GET /v1/sessions/:key/attachments/:attachmentId': [{}],
  'POST /v1/sessions/:key/approvals/:callId': [{ body: { approve: false, reason: 'MARKER-reason' } }],
  'POST /v1/sessions/:key/stop': [{ body: {} }],
  'GET /v1/sessions/:key/events': [{}],
  'GET /v1/sessions/:key/tasks': [{}],
  'GET /v1/sessions/:key/messages': [{}],
  'POST /v1/sessions/:key/rewind': [{ body: { messageId: 'waiting' } }],
};

/** `HEAD` has the class of `GET`. `ALL` is any method. */
const CLASS_BY_ROUTE: Record<string, RouteClass> = {
  ...Object.fromEntries(Object.keys(BROWSER_REQUESTS).map((route) => [route, 'use'])),
  'GET /healthz': 'public',
  'GET /readyz': 'public',
  'GET /login': 'public',
  'POST /logout': 'public',
  'GET /console/*': 'public',
  'POST /login': 'ownSecret',
  'POST /channels/telegram': 'ownSecret',
  'POST /channels/slack': 'ownSecret',
  'GET /': 'admin',
  'GET /metrics': 'admin',
  'GET /v1/stats': 'admin',
  'GET /v1/tenants': 'admin',
  'ALL /docs': 'admin',
  'ALL /docs/*': 'admin',
  'ALL /admin/queues': 'admin',
  'ALL /admin/queues/*': 'admin',
  'POST /v1/sessions/:key/import': 'admin',
  'GET /v1/sessions/:key/snapshot': 'admin',
  'GET /v1/sessions': 'list',
  'GET /v1/session-counts': 'list',
  'GET /v1/approvals': 'list',
  'POST /v1/failures/retry': 'list',
  'POST /v1/failures/dismiss': 'list',
  'GET /v1/usage': 'list',
  'GET /v1/events': 'list',
  'POST /v1/tokens': 'mint',
  'POST /v1/sessions/:key/messages/:id/retry': 'use',
  'DELETE /v1/sessions/:key/tasks/:id': 'use',
  'GET /v1/sessions/:key/schedules': 'manage',
  'PUT /v1/sessions/:key/schedules/:id': 'manage',
  'DELETE /v1/sessions/:key/schedules/:id': 'manage',
  'GET /v1/sessions/:key/failures': 'manage',
  'POST /v1/sessions/:key/deliveries/:seq/retry': 'manage',
  'GET /v1/sessions/:key/export': 'manage',
  'DELETE /v1/sessions/:key': 'manage',
  'POST /v1/sessions/:key/pause': 'manage',
  'POST /v1/sessions/:key/replies': 'manage',
  'POST /v1/sessions/:key/resume': 'manage',
};
/** A page's own Fastify instance loads on its first request. Its routes have the class of `PREFIX/*`. */
const LAZY_PAGE_PREFIXES = ['/console', '/docs', '/admin/queues'];

const channels = new ChannelsCluster([new FakeTelegram({ webhook: true }), new FakeSlack()], {
  env: {
    STEERQ_TOKEN: OPERATOR_TOKEN,
    NODE_OPTIONS: `--max-semi-space-size=16 --import=${new URL('../fixtures/log-routes.mjs', import.meta.url).href}`,
  },
  config: {
    tools: { approval: ['step'] },
    access: {
      keys: { inside: { secret: INSIDE_KEY, prefix: 'webhook:' }, outside: { secret: OUTSIDE_KEY, prefix: 'other:' } },
      roles: { manager: { commands: ['approve', 'status', 'stop', 'tasks'] } },
    },
  },
});
beforeAll(() => channels.start());
afterAll(() => channels.stop());

const callApi = (path: string, request?: RequestOptions) => sendRequest(channels.cluster.apis[0].url, path, request);
const createBearerHeaders = (token: string) => ({ authorization: `Bearer ${token}` });

async function mintHeaders(session: string, fields: object): Promise<OutgoingHttpHeaders> {
  const request = { headers: createBearerHeaders(INSIDE_KEY), body: { session, sender: SENDER, ...fields } };
  return createBearerHeaders(getBody(await callApi('/v1/tokens', request), 201).token);
}

async function logIn(): Promise<OutgoingHttpHeaders> {
  const { headers } = await callApi('/login', { body: `token=${OPERATOR_TOKEN}` });
  return { cookie: headers['set-cookie'][0].split(';')[0] };
}

function findRouteClass(method: string, pattern: string): RouteClass | undefined {
  const prefix = LAZY_PAGE_PREFIXES.find((candidate) => pattern.startsWith(`${candidate}/`));
  const path = prefix ? `${prefix}/*` : pattern;
  return CLASS_BY_ROUTE[`${method === 'HEAD' ? 'GET' : method} ${path}`] ?? CLASS_BY_ROUTE[`ALL ${path}`];
}

const createPath = (pattern: string, params: Record<string, string | undefined>): string =>
  pattern.replace(/:(\w+)|\*/g, (_match, name) => encodeURIComponent(params[name] ?? 'x'));

it('admits exactly the callers of its class to each route of each role', async () => {
  const headersByCaller = {
    none: {},
    wrong: createBearerHeaders(`${OPERATOR_TOKEN}x`),
    revokedCookie: await logIn(),
    operator: createBearerHeaders(OPERATOR_TOKEN),
    cookie: await logIn(),
    insideKey: createBearerHeaders(INSIDE_KEY),
    outsideKey: createBearerHeaders(OUTSIDE_KEY),
    chatToken: await mintHeaders(EMPTY_SESSION_KEY, {}),
    fullToken: await mintHeaders(EMPTY_SESSION_KEY, { view: 'full' }),
    otherChatToken: await mintHeaders(`${EMPTY_SESSION_KEY}2`, {}),
    otherFullToken: await mintHeaders(`${EMPTY_SESSION_KEY}2`, { view: 'full' }),
  };
  await callApi('/logout', { method: 'POST', headers: headersByCaller.revokedCookie });
  for (const prefix of LAZY_PAGE_PREFIXES) await callApi(`${prefix}/x`, { headers: headersByCaller.operator });
  await waitUntil(() => channels.output.includes('route: GET /admin/queues/api/queues\n'));

  const routes = channels.cluster.processes.flatMap(({ role, steerq: { url, output } }) =>
    [...new Set(output.match(/(?<=^route: ).*/gm))].map((route) => {
      const [method, pattern] = route.split(' ');
      return { role, url, route, method, pattern, routeClass: findRouteClass(method, pattern) };
    }),
  );
  expect(new Set(routes.map(({ role }) => role))).toEqual(new Set(['api', 'worker', 'channels']));
  expect(routes.filter(({ routeClass }) => !routeClass).map(({ route }) => route)).toEqual([]);
  const isRegistered = (entry: string) => routes.some(({ route }) => route === entry.replace(/^ALL/, 'GET'));
  expect(Object.keys(CLASS_BY_ROUTE).filter((entry) => !isRegistered(entry))).toEqual([]);

  const mismatches: string[] = [];
  for (const [index, { role, url, route, method, pattern, routeClass }] of routes.entries()) {
    const checkCaller = async (caller: string) => {
      const { status, body } = await sendRequest(url, createPath(pattern, { key: EMPTY_SESSION_KEY }), {
        method,
        headers: route === 'POST /logout' && caller === 'cookie' ? await logIn() : headersByCaller[caller],
        body: routeClass === 'mint' ? { session: EMPTY_SESSION_KEY, sender: SENDER } : undefined,
        // One address would pass the limit of wrong credentials.
        localAddress: caller === 'wrong' ? `127.0.1.${(index % 250) + 1}` : undefined,
      });
      // Bull Board itself refuses its unsafe actions, after authorization.
      const isRejected = status === 401 || (status === 403 && !body.detail?.startsWith('Jobs can only'));
      const actual = isRejected ? status : 'admitted';
      const rejection = routeClass === 'ownSecret' || UNAUTHENTICATED.includes(caller) ? 401 : 403;
      const expected = ADMITTED_CALLERS[routeClass].includes(caller) ? 'admitted' : rejection;
      if (actual !== expected) mismatches.push(`${role}: ${route} as ${caller}: expected ${expected}, got ${status}`);
    };
    await Promise.all(CALLERS.map(checkCaller));
  }
  expect(mismatches).toEqual([]);
});

/** A session with a `MARKER-` in each kind of private data, and whose call `c3` waits for approval. */
async function createMarkedSession(chat: string): Promise<{ session: Session; route: object; attachmentId: string }> {
  const session = channels.getWebhookSession(chat);
  const route = { channel: 'webhook', chat };
  const postMessage = async (body: object) =>
    getBody(await session.api.sendRequest('POST', `${session.path}/messages`, { route, ...body }), 202);
  const createCall = (name: string, id: string) => ({ name, id, args: { q: 'MARKER-arguments' } });

  const { attachments } = await postMessage({
    id: 'first',
    text: 'A',
    attachments: [{ mediaType: 'text/plain', data: btoa('file') }],
  });
  const request = await session.model.takeNext();
  request.streamReasoning('MARKER-reasoning');
  request.callTools(createCall('work', 'c1'), createCall('step', 'c2'));
  (await session.tools.takeNext()).returnResult('MARKER-result');
  await session.waitForEvent('approval.requested');
  await postMessage({ id: 'denial', text: '/deny c2 MARKER-command', sender: SENDER });
  (await session.model.takeNext()).callTools(createCall('step', 'c3'));
  await session.waitForEvent('approval.requested', 2);
  return { session, route, attachmentId: attachments[0].id };
}

it.each([
  ['full', ['arguments', 'command', 'reason', 'reasoning', 'result']],
  ['chat', []],
  [undefined, []],
])('gives a token with the view %s the markers %j', async (view, expectedMarkers) => {
  const { session, route, attachmentId } = await createMarkedSession(`view-${view}`);
  const headers = await mintHeaders(session.key, { route, view });
  const stream = await EventStreamReader.start(channels.cluster.apis[0].url, `${session.path}/events`, headers);

  const responses: unknown[] = [];
  for (const [routeName, requests] of Object.entries(BROWSER_REQUESTS)) {
    const [method, pattern] = routeName.split(' ');
    for (const { query = '', id, body } of requests) {
      const path = createPath(pattern, { key: session.key, id, attachmentId, callId: 'c3' }) + query;
      const response = await callApi(path, { method, headers, body });
      expect(`${response.status} ${routeName}`).toMatch(/^20[02] /);
      responses.push(response);
    }
  }
  await waitUntil(() => stream.hasEvent('run.ended'));
  stream.close();

  const findMarkers = (value: unknown) => [...new Set(JSON.stringify(value).match(/(?<=MARKER-)\w+/g))].sort();
  expect([findMarkers(responses), findMarkers(stream.events)]).toEqual([expectedMarkers, expectedMarkers]);
  expect(stream.stored).toContainEqual(expect.objectContaining({ type: 'tool.finished', name: 'work' }));
});
