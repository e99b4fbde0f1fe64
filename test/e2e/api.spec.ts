import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { sendRequest, EventStreamReader, expectProblem, type RequestOptions } from '../support/http.ts';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

// The process tests need separate roles, and a second API replica that outlives the first.
const cluster = useCluster({ apis: 2, workers: 1 });
const callApi = (path: string, request?: RequestOptions) => sendRequest(cluster.api.getNextUrl(), path, request);
const openStream = (path: string, headers = {}) => EventStreamReader.start(cluster.api.getNextUrl(), path, headers);

function createEchoSession() {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  return session;
}

describe('messages', () => {
  it('returns the stored message for a post, and its reply for a long poll', async () => {
    const session = cluster.createSession();
    const body = { id: 'm1', text: 'A', sender: { id: 'u1', name: 'Example' }, route: { account: session.key } };
    const stored = { ...body, seq: 1, mode: 'steer', commands: true };

    const posted = await callApi(`${session.path}/messages`, { body });
    expect([posted.status, posted.body]).toEqual([
      202,
      { ...stored, status: expect.stringMatching(/^(queued|active)$/) },
    ]);

    const waited = callApi(`${session.path}/messages/m1?wait=true`);
    const repeated = callApi(`${session.path}/messages?wait=TRUE`, { body });
    (await session.model.takeNext()).sendReply('Hello');
    const answered = { ...stored, status: 'answered', reply: { text: 'Hello' } };
    expect([(await waited).status, (await waited).body]).toEqual([200, answered]);
    expect([(await repeated).status, (await repeated).body]).toEqual([200, { ...answered, duplicate: true }]);

    const duplicate = await callApi(`${session.path}/messages`, { body });
    expect([duplicate.status, duplicate.body]).toEqual([202, { ...answered, duplicate: true }]);
    expect(await callApi(`${session.path}/messages`, { body: { ...body, text: 'B' } })).toEqual(
      expectProblem(409, 'conflict', expect.any(String)),
    );
  });

  it('still answers a message whose sender aborted the long poll', async () => {
    const session = cluster.createSession();
    const abortController = new AbortController();
    const body = JSON.stringify({ id: 'm1', text: 'A', route: { account: session.key } });
    const waiting = fetch(`${cluster.api.getNextUrl()}${session.path}/messages?wait=true`, {
      method: 'POST',
      body,
      signal: abortController.signal,
    });
    const request = await session.model.takeNext();
    abortController.abort();
    await expect(waiting).rejects.toThrow('aborted');
    request.sendReply('Hello');
    expect((await session.waitForFinalStatus({ id: 'm1' })).reply).toEqual({ text: 'Hello' });
  });

  it('edits and withdraws only waiting messages', async () => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A', { id: 'a' });
    const waiting = await session.send('B', { id: 'b', mode: 'followup' });

    const edited = await session.edit(waiting, 'B2');
    expect([edited.status, edited.body]).toEqual([200, { ...waiting, text: 'B2' }]);
    expect(await session.getView()).toEqual({
      key: session.key,
      seq: 4,
      state: 'running',
      tenant: 'default',
      settings: { mode: 'steer', debounceMs: 500, cap: 500, drop: 'new' },
      waiting: [edited.body],
    });
    const withdrawn = await callApi(`${session.path}/messages/b`, {
      method: 'DELETE',
      headers: { 'content-type': 'application/json' },
    });
    expect([withdrawn.status, withdrawn.body.status]).toEqual([200, 'cancelled']);
    expect(await callApi(`${session.path}/messages/a`, { method: 'DELETE' })).toEqual(
      expectProblem(409, 'conflict', expect.any(String)),
    );
    expect(await callApi(`${session.path}/messages/c`, { method: 'DELETE' })).toEqual(
      expectProblem(404, 'not-found', expect.any(String)),
    );
    request.sendReply('Hello');
  });

  it.each([
    ['no body', {}],
    ['an empty JSON body', { body: '' }],
    ['a sender', { body: { sender: { id: 7 } } }],
  ])('stops a run, given %s', async (_, request) => {
    const session = cluster.createSession();
    await session.startRunAtModelCall('A', { id: 'a' });
    expect((await callApi(`${session.path}/stop`, { method: 'POST', ...request })).status).toBe(202);
    expect((await session.waitForFinalStatus({ id: 'a' })).status).toBe('cancelled');
  });

  it.each(['application/json; charset=UTF-8', 'application/x-www-form-urlencoded', 'text/plain'])(
    'reads a body with a BOM and numeric ids, sent as %s',
    async (type) => {
      const session = createEchoSession();
      const route = `{"account":"${session.key}","chat":-100,"thread":1712.000100}`;
      const body = `\uFEFF{"text":"A","mode":"Coalesce","sender":{"id":1234567890123456789},"route":${route}}\r\n`;
      const { body: message } = await callApi(`${session.path}/messages?wait`, {
        body,
        headers: { 'content-type': type },
      });
      expect([message.status, message.mode, message.sender, message.route]).toEqual([
        'answered',
        'collect',
        { id: '1234567890123456789' },
        { account: session.key, chat: '-100', thread: '1712.000100' },
      ]);
    },
  );

  it.each(['a/b?c#d', '100%', '%2F', ' ', '...', '{tag}:*', 'a;b+c', 'line\r\nbreak\0', '__proto__', '😀'.repeat(256)])(
    'accepts %j as a session key and a message id',
    async (name) => {
      const path = `/v1/sessions/${encodeURIComponent(name)}`;
      expect((await callApi(`${path}/messages`, { body: { id: name, text: '/status' } })).status).toBe(202);
      expect((await callApi(`${path}/messages/${encodeURIComponent(name)}`)).body.id).toBe(name);
      expect((await callApi(path)).body.key).toBe(name);
    },
  );
});

describe('problems', () => {
  const invalidKeyDetail = 'The session key must be 1 to 256 characters of well-formed text other than "." and "..".';
  const createPost = (body: unknown, headers = {}) => ({ body, headers });

  it.each([
    ['/v1/sessions/../messages', createPost({ text: 'A' }), 400, 'invalid', invalidKeyDetail],
    ['/v1/sessions/%2E/messages', createPost({ text: 'A' }), 400, 'invalid', invalidKeyDetail],
    ['/v1/sessions//messages', createPost({ text: 'A' }), 400, 'invalid', invalidKeyDetail],
    [`/v1/sessions/${'k'.repeat(257)}`, {}, 400, 'invalid', invalidKeyDetail],
    ['/v1/sessions/%ED%A0%BD', {}, 400, 'invalid', 'The path is not percent-encoded UTF-8. Write "%" as "%25".'],
    [
      '/v1/sessions/none/messages',
      createPost('{"text":'),
      400,
      'invalid',
      expect.stringMatching(/^The body is not JSON/),
    ],
    [
      '/v1/sessions/none/messages',
      createPost({ text: 'A', to: 1 }),
      400,
      'invalid',
      expect.stringMatching(/^Unknown field "to"/),
    ],
    ['/v1/sessions/none/messages', createPost('{}', { 'content-type': 'json' }), 415, 'invalid', expect.any(String)],
    ['/v1/sessions/none/messages?wait=soon', createPost({ text: 'A' }), 400, 'invalid', 'wait must be true or false.'],
    ['/v1/sessions/none/events?limit=1001', {}, 400, 'invalid', 'limit must be a whole number from 1 to 1000.'],
    ['/v1/sessions/none/events?after=-1', {}, 400, 'invalid', expect.stringMatching(/^after must be a whole number/)],
    [
      '/v1/sessions/none/events',
      { headers: { accept: 'text/event-stream', 'last-event-id': 'x' } },
      400,
      'invalid',
      expect.stringMatching(/^Last-Event-ID must be a whole number/),
    ],
    ['/v1/sessions/none/messages/m1?wait=true', {}, 404, 'not-found', 'This session has no message "m1".'],
    ['/v1/sessions/none/stop', {}, 405, 'invalid', '/v1/sessions/none/stop takes POST, not GET.'],
    ['/v2?access_token=secret', {}, 404, 'not-found', 'There is no /v2. /docs lists the routes.'],
    ['/docs/nothing', {}, 404, 'not-found', '/docs has no such page.'],
  ])('rejects %s %j with a %d, and stores nothing', async (path, request, status, code, detail) => {
    expect(await callApi(path, request)).toEqual(expectProblem(status, code, detail));
    expect(await callApi('/v1/sessions/none')).toEqual(expectProblem(404, 'not-found', 'There is no session "none".'));
  });

  it('returns a problem document for a request that is not HTTP', async () => {
    const socket = connect(Number(new URL(cluster.api.getNextUrl()).port), '127.0.0.1').end('hello\r\n\r\n');
    const [head, body] = (await text(socket)).split('\r\n\r\n');
    expect(head).toMatch(/^HTTP\/1.1 400 Bad Request\r\nContent-Type: application\/problem\+json/);
    expect(JSON.parse(body).detail).toBe('The request is not valid HTTP (HPE_INVALID_METHOD).');
  });
});

describe('events', () => {
  it('pages through the log', async () => {
    const session = createEchoSession();
    expect((await callApi(`${session.path}/events`)).body).toEqual({ events: [] });
    await session.ask('A');
    await session.waitUntilIdle();
    const { events } = (await callApi(`${session.path}/events`)).body;
    expect(events).toEqual(await session.getEvents());
    expect((await callApi(`${session.path}/events?after=1&limit=2`)).body).toEqual({ events: events.slice(1, 3) });
    expect((await callApi(`${session.path}/events?after=${events.length}`)).body).toEqual({ events: [] });
  });

  it('streams a session that does not exist yet, with deltas that have no id', async () => {
    const session = cluster.createSession();
    const stream = await openStream(`${session.path}/events`);
    const request = await session.startRunAtModelCall('A\n\ndata: forged\r\nid: 99');
    await waitUntil(() => stream.hasEvent('run.started'));
    request.streamText('Hel');
    await waitUntil(() => stream.hasEvent('delta'));
    request.sendReply('lo');
    await waitUntil(() => stream.hasEvent('run.ended'));

    const log = await session.getEvents();
    const [delta] = stream.events.filter(({ event }) => event === 'delta');
    const { runId } = await session.waitForEvent('run.started');
    expect([delta.id, JSON.parse(delta.data)]).toEqual([
      undefined,
      { type: 'delta', runId, attempt: expect.any(Number), offset: 0, text: 'Hel' },
    ]);
    expect(stream.stored).toEqual(log);
    expect(stream.events.filter(({ id }) => id).map(({ id, event }) => [id, event])).toEqual(
      log.map(({ seq, type }) => [String(seq), type]),
    );
    stream.close();
  });

  it('restarts a page and a stream whose cursor is past the end of the log', async () => {
    const session = cluster.createSession();
    await session.send('/status');
    const path = `${session.path}/events?after=1000`;

    expect((await callApi(path)).body).toEqual({ events: await session.getEvents() });
    const stream = await openStream(path);
    await waitUntil(() => stream.hasEvent('message.received'));
  });

  it('resumes after Last-Event-ID, which overrides `after`', async () => {
    const session = createEchoSession();
    await session.ask('A');
    const streams = [
      await openStream(`${session.path}/events?after=3`),
      await openStream(`${session.path}/events?after=1`, { 'last-event-id': '3' }),
    ];
    await session.ask('B');
    await session.waitUntilIdle();
    const remainingEvents = (await session.getEvents()).slice(3);
    for (const stream of streams) {
      await waitUntil(() => stream.stored.length >= remainingEvents.length);
      expect(stream.stored).toEqual(remainingEvents);
      stream.close();
    }
  });
});

describe('pages', () => {
  it.each(['/', '/docs', '/docs/', '/admin/queues'])(
    'serves %s with all its assets, and none from another origin',
    async (path) => {
      const { status, headers, body } = await callApi(path);
      expect([status, headers['content-security-policy']]).toEqual([
        200,
        expect.stringMatching(/^default-src 'self';/),
      ]);
      const url = cluster.api.getNextUrl();
      const base = url + (/<base href="(.*?)"/.exec(body)?.[1] ?? path);
      const links = [...body.matchAll(/<(?:link|script)[^>]* (?:href|src)="(.*?)"/g)].map(
        ([, link]) => new URL(link, base),
      );
      expect([...new Set(links.map(({ origin }) => origin))]).toEqual([url]);
      for (const { pathname } of links) expect([pathname, (await callApi(pathname)).status]).toEqual([pathname, 200]);
    },
  );

  it('responds to each operation of its OpenAPI document as documented', async () => {
    const session = cluster.createSession();
    await session.startRunAtModelCall('A');
    await session.send('B', { id: 'b', mode: 'followup' });
    const { paths, components } = (await callApi('/docs/openapi.json')).body;
    const ajv = new Ajv2020({ strict: false });
    // In call order: each operation depends on the state that the earlier ones leave.
    const expectedStatuses = {
      listSessions: 200,
      countSessions: 200,
      listApprovals: 200,
      retryFailures: 200,
      dismissFailures: 200,
      postMessage: 202,
      getMessage: 200,
      getSnapshot: 200,
      editMessage: 200,
      withdrawMessage: 200,
      stop: 202,
      decideApproval: 404,
      pause: 200,
      postReply: 202,
      resume: 200,
      retryMessage: 409,
      listFailures: 200,
      listMessages: 200,
      rewind: 404,
      retryDelivery: 400,
      putSchedule: 200,
      listSchedules: 200,
      deleteSchedule: 204,
      listTasks: 200,
      cancelTask: 404,
      getAttachment: 404,
      exportSession: 200,
      importSession: 400,
      getSession: 200,
      eraseSession: 200,
      getEvents: 200,
      mintToken: 403,
      getUsage: 200,
      getFeed: 404,
      getStats: 200,
      listTenants: 200,
      getMetrics: 200,
      health: 200,
      readiness: 200,
    };
    const callOrder = Object.keys(expectedStatuses);
    const operations = Object.entries(paths)
      .flatMap(([template, pathItem]) =>
        Object.entries(pathItem)
          .filter(([name]) => name !== 'parameters')
          .map(([method, operation]) => ({ ...operation, template, method })),
      )
      .sort((first, second) => callOrder.indexOf(first.operationId) - callOrder.indexOf(second.operationId));

    const statuses = {};
    for (const { template, method, operationId, requestBody, responses } of operations) {
      if (operationId === 'postReply') await session.waitUntilIdle();
      const path = template.replace('{key}', session.key).replace('{id}', 'b');
      const { status, headers, body } = await callApi(path, {
        method,
        body: requestBody?.content['application/json']?.example,
      });
      const { content } = responses[status] ?? responses.default;
      const schema = content ? content[headers['content-type'].split(';')[0]].schema : { const: '' };
      ajv.validate({ ...schema, components }, body);
      statuses[operationId] = ajv.errors ?? status;
    }
    expect(statuses).toEqual(expectedStatuses);
  });

  it('shows a waiting job in Bull Board, and allows no action on it', async () => {
    const session = cluster.createSession();
    await session.ask('/queue followup debounce:5m');
    const request = await session.startRunAtModelCall('A');
    await session.send('B', { id: 'waiting-b' });
    request.sendReply('Hello');

    const board = '/admin/queues/api/queues';
    const { queue, job } = await waitUntil(async () => {
      for (const { name } of (await callApi(board)).body.queues) {
        const { queues } = (await callApi(`${board}?activeQueue=${encodeURIComponent(name)}&status=delayed`)).body;
        const job = queues.flatMap(({ jobs }) => jobs).find(({ data }) => JSON.stringify(data).includes(session.key));
        if (job) return { queue: `${board}/${encodeURIComponent(name)}`, job };
      }
    });
    expect([job.name, JSON.stringify(job.data)]).toEqual(['followup', expect.stringContaining('waiting-b')]);

    const jobPath = `${queue}/${encodeURIComponent(job.id)}`;
    const rejectionDetail = 'Jobs can only be promoted or retried here. Use /stop to cancel work.';
    for (const path of [
      `${board}/pause`,
      `${queue}/pause`,
      `${queue}/empty`,
      `${queue}/obliterate`,
      `${jobPath}/clean`,
    ])
      expect(await callApi(path, { method: 'PUT' })).toEqual(expectProblem(403, 'forbidden', rejectionDetail));
    expect(await callApi(`${queue}/add`, { body: { name: 'x', data: {} } })).toEqual(
      expectProblem(403, 'forbidden', rejectionDetail),
    );
    expect((await callApi(`${jobPath}/promote`, { method: 'PUT', body: {} })).status).toBe(405);
    await session.stop();
  });
});

describe('a process', () => {
  it('serves only the probes in the worker role', async () => {
    const [{ url }] = cluster.workers;
    const statuses = ['/healthz', '/readyz', '/docs', '/v1/sessions/a/events'].map(
      async (path) => (await sendRequest(url, path)).status,
    );
    expect(await Promise.all(statuses)).toEqual([200, 200, 404, 404]);
    const detail = 'There is no /. This process lacks the api role, which serves the API and the console.';
    expect(await sendRequest(url, '/')).toEqual(expectProblem(404, 'not-found', detail));
  });

  it('returns 503 while Redis is unavailable, and resumes a stream that was opened during the outage', async () => {
    const session = cluster.createSession();
    await cluster.redis.kill();
    for (const path of ['/readyz', session.path, `${session.path}/events`, '/admin/queues/api/queues'])
      expect(await callApi(path)).toEqual(expectProblem(503, 'unavailable', 'Redis is unreachable.'));
    const stream = await openStream(`${session.path}/events`);
    await cluster.resetFaults();
    await session.ask('/status');
    await waitUntil(() => stream.hasEvent('message.settled'));
    expect(stream.stored).toEqual(await session.getEvents());
    stream.close();
  });

  it('has printed no warning', () => {
    expect(cluster.apis.map(({ output }) => output).join()).not.toMatch(/\(node:\d+\)/);
  });

  it('closes long polls, streams and idle connections at SIGTERM', async () => {
    const session = cluster.createSession();
    const [replica] = cluster.apis;
    const stream = await EventStreamReader.start(replica.url, `${session.path}/events`);
    const idleSocket = connect(Number(new URL(replica.url).port), '127.0.0.1').on('error', () => {});
    const body = { id: 'a', text: 'A', route: { account: session.key } };
    const waiting = sendRequest(replica.url, `${session.path}/messages?wait=true`, { body });
    const request = await session.model.takeNext();

    expect(await replica.terminate()).toEqual({ code: 0, signal: null });
    expect([(await waiting).status, (await waiting).body.id]).toEqual([202, 'a']);
    await waitUntil(() => stream.closed);
    expect(stream.response.complete).toBe(true);
    request.sendReply('Hello');
    expect((await session.waitForFinalStatus(body)).status).toBe('answered');
    idleSocket.destroy();
  });

  it('rejects writes and readiness while it finishes a tool after SIGTERM', async () => {
    await Promise.all(cluster.workers.map((worker) => worker.terminate()));
    const allRolesProcess = await cluster.startProcess('all');
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    const exited = allRolesProcess.terminate();
    await waitUntil(async () => !(await allRolesProcess.isReady()));

    const rejected = await sendRequest(allRolesProcess.url, `${session.path}/messages`, { body: { text: 'B' } });
    expect(rejected).toEqual(expectProblem(503, 'unavailable', 'This process is shutting down. Try again.'));
    expect([rejected.headers['retry-after'], (await sendRequest(allRolesProcess.url, '/healthz')).status]).toEqual([
      '1',
      200,
    ]);
    const stream = await EventStreamReader.start(allRolesProcess.url, `${session.path}/events`);
    await waitUntil(() => stream.closed);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();
    await exited;
    await cluster.resetFaults();
  });
});
