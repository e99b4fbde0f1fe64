// The client against scripted failures. test/e2e/client.spec.ts tests it against a real server.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import { listenOnLoopback, waitUntil } from '../../../test/support/index.ts';
import { Client } from './client.js';
import { ProblemError, SteerqError, UnreachableError } from './errors.js';

let server, url, handlers, requests;

beforeEach(async () => {
  handlers = [];
  requests = [];
  server = createServer((request, response) => {
    void text(request).then((body) => {
      requests.push({ line: `${request.method} ${request.url}`, body: body && JSON.parse(body), response });
      handlers.shift()(response);
    });
  });
  url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
});

afterEach(async () => {
  jest.useRealTimers();
  server.close().closeAllConnections();
  await once(server, 'close');
});

const respondWithJson =
  (status, body, headers = {}) =>
  (response) => {
    const type = status < 400 ? 'application/json' : 'application/problem+json';
    response.writeHead(status, { 'content-type': type, ...headers }).end(JSON.stringify(body));
  };
const respondWithHtml = (status) => (response) =>
  response.writeHead(status, { 'content-type': 'text/html' }).end('<p>');
const destroyConnection = (response) => response.destroy();
const neverRespond = () => {};
const respondWithEvents = (frames) => (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write(frames);
const createFrame = (seq) => `id: ${seq}\nevent: turn.ended\ndata: {"seq":${seq}}\n\n`;

const createSession = (options) => new Client({ url, ...options }).session('k');
const getRequestLines = () => requests.map(({ line }) => line);
const getRejection = (promise) => promise.catch((error) => error);

test('a send is retried with the same id after a lost response, a 503, a proxy error and a rate limit', async () => {
  handlers = [
    destroyConnection,
    respondWithJson(503, {}),
    respondWithHtml(502),
    respondWithJson(429, {}, { 'retry-after': '0' }),
    respondWithJson(202, { status: 'queued' }),
  ];

  expect(await createSession().send('hi')).toEqual({ status: 'queued' });

  const { id } = requests[0].body;
  expect(id).toMatch(/^[0-9a-f]{32}$/);
  expect(requests.map(({ body }) => body)).toEqual(Array.from({ length: 5 }, () => ({ id, text: 'hi' })));
});

test('no retry comes before Retry-After', async () => {
  handlers = [respondWithJson(429, {}, { 'retry-after': '1' }), respondWithJson(202, {})];
  const start = performance.now();

  await createSession().send('hi');

  expect(performance.now() - start).toBeGreaterThanOrEqual(1000);
});

test.each([
  ['a Retry-After beyond retryForMs', 429, { 'retry-after': '3600' }],
  ['a Retry-After date beyond retryForMs', 503, { 'retry-after': new Date(Date.now() + 3.6e6).toUTCString() }],
  ['bad input', 400, {}],
  ['a server fault', 500, {}],
])('%s is thrown at once as a typed error', async (_, status, headers) => {
  const problem = { type: 'about:blank', title: 'No', status, detail: 'The cause.' };
  handlers = [respondWithJson(status, problem, headers)];

  const error = await getRejection(createSession().send({ id: 'm', text: 'hi' }));

  expect(error).toBeInstanceOf(ProblemError);
  expect([error.message, error.status, error.problem, error.messageId]).toEqual(['The cause.', status, problem, 'm']);
  expect(requests).toHaveLength(1);
});

test('the error of a failed send has the message id', async () => {
  handlers = [destroyConnection];

  const error = await getRejection(createSession({ retryForMs: 0 }).ask('hi'));

  expect(error).toBeInstanceOf(UnreachableError);
  expect(error.messageId).toBe(requests[0].body.id);
});

test('a wait continues after 202s and failures, regardless of retryForMs', async () => {
  handlers = [
    respondWithJson(202, {}),
    destroyConnection,
    respondWithJson(202, {}),
    respondWithJson(503, {}),
    respondWithJson(200, { status: 'answered' }),
  ];

  expect(await createSession({ retryForMs: 0 }).ask({ id: 'm', text: 'hi' })).toEqual({ status: 'answered' });

  expect(getRequestLines()).toEqual([
    'POST /v1/sessions/k/messages?wait=true',
    ...Array(4).fill('GET /v1/sessions/k/messages/m?wait=true'),
  ]);
});

test('a withdrawal whose response was lost succeeds', async () => {
  handlers = [destroyConnection, respondWithJson(409, {}), respondWithJson(200, { status: 'cancelled' })];

  expect(await createSession().withdraw('m')).toEqual({ status: 'cancelled' });
});

test('a stream with a gap in its text is opened again, and repeats no text', async () => {
  const createDelta = (offset, text) =>
    `event: delta\ndata: ${JSON.stringify({ runId: 'r', attempt: 1, offset, text })}\n\n`;
  handlers = [
    respondWithEvents(createFrame(4) + createDelta(0, 'ab') + createDelta(3, 'd')),
    respondWithEvents(createDelta(0, 'abcd') + createFrame(5)),
  ];

  const texts = [];
  for await (const event of createSession().follow()) {
    if (event.type === 'delta') texts.push(event.text);
    if (event.seq === 5) break;
  }

  expect(texts).toEqual(['ab', 'cd']);
  expect(getRequestLines()).toEqual([0, 4].map((after) => `GET /v1/sessions/k/events?after=${after}`));
});

describe('a token function', () => {
  const getSentTokens = () => requests.map(({ response }) => response.req.headers.authorization);

  test('is called once for concurrent requests, and again after a 401', async () => {
    let tokenCount = 0;
    const session = createSession({ token: async () => `t${++tokenCount}` });
    handlers = [200, 200, 401, 200].map((status) => respondWithJson(status, {}));

    await Promise.all([session.get('a'), session.get('b')]);
    await session.approve('call');

    expect(getSentTokens()).toEqual(['Bearer t1', 'Bearer t1', 'Bearer t1', 'Bearer t2']);
  });

  test('is retried if it throws, and a rejected new token is an error', async () => {
    const token = jest.fn().mockRejectedValueOnce(new Error('offline')).mockResolvedValue('t');
    handlers = [401, 401].map((status) => respondWithJson(status, {}));

    await expect(createSession({ token }).get('a')).rejects.toMatchObject({ status: 401 });
    expect(token).toHaveBeenCalledTimes(3);
  });

  test('that never resolves does not outlast the signal of the call, or block the next call', async () => {
    const token = jest
      .fn()
      .mockReturnValueOnce(new Promise(() => {}))
      .mockReturnValue('t');
    const session = createSession({ token });
    const controller = new AbortController();
    handlers = [respondWithJson(200, { id: 'a' })];

    const rejection = getRejection(session.get('a', controller));
    controller.abort('cancelled');

    expect([await rejection, await session.get('a')]).toEqual(['cancelled', { id: 'a' }]);
  });
});

test('a stream resumes after its last whole event, and leaving the loop closes it', async () => {
  handlers = [
    respondWithEvents(`${createFrame(4)}event: delta\ndata: {"text":"a"}\n\nid: 5\ndata: {"se`),
    respondWithJson(503, {}),
    respondWithEvents(createFrame(5)),
  ];

  const receivedEvents = [];
  for await (const event of createSession().follow({ after: 3 })) {
    receivedEvents.push(event);
    if (event.type === 'delta') requests[0].response.end();
    if (event.seq === 5) break;
  }

  expect(receivedEvents).toEqual([{ seq: 4 }, { type: 'delta', offset: 0, text: 'a' }, { seq: 5 }]);
  expect(getRequestLines()).toEqual([3, 4, 4].map((after) => `GET /v1/sessions/k/events?after=${after}`));
  await waitUntil(() => requests[2].response.destroyed);
});

test('an idle connection times out', async () => {
  jest.useFakeTimers({ advanceTimers: true });
  handlers = [() => jest.advanceTimersByTime(10_000), respondWithJson(200, { id: 'm' })];
  const retries = [];

  expect(await createSession({ onRetry: (error) => retries.push(error.message) }).get('m')).toEqual({ id: 'm' });
  expect(retries).toEqual([`Cannot reach steerq at ${url}: it did not answer in time`]);
});

test('a signal rejects a call with its reason, and ends a stream without an error', async () => {
  handlers = [neverRespond, neverRespond];
  const stop = new AbortController();
  const waiting = getRejection(createSession().wait('m', stop));
  const following = createSession().follow(stop).next();
  await waitUntil(() => requests.length === 2);

  stop.abort('enough');

  expect(await waiting).toBe('enough');
  expect(await following).toEqual({ done: true, value: undefined });
});

test('a stream that gets a permanent error throws', async () => {
  handlers = [respondWithJson(401, { detail: 'No token.' })];

  await expect(createSession().follow().next()).rejects.toThrow('No token.');
});

test('a server that is not steerq is reported with its URL', async () => {
  handlers = [respondWithHtml(200)];

  await expect(createSession().info()).rejects.toThrow(`${url} does not answer as steerq does: it sent text/html.`);
});

test('a path in the URL is kept, and keys and ids stay in their segments', async () => {
  handlers = [respondWithJson(200, {})];
  const client = new Client({ url: `${url}/agent/` });

  await client.session('a/b?c').get('../x#');

  expect(getRequestLines()).toEqual(['GET /agent/v1/sessions/a%2Fb%3Fc/messages/..%2Fx%23']);
  expect(() => client.session('..')).toThrow(SteerqError);
  await expect(client.session('k').withdraw('..')).rejects.toThrow('A message id cannot be "..".');
});

test('a token appears in no error and no log of the client', () => {
  const client = new Client({ url, token: 'hush' });

  expect(inspect([client, client.session('k')], { depth: null })).not.toContain('hush');
  expect(() => new Client({ url, token: 'hu\nsh' })).toThrow(/^The token must be a string of printable ASCII\.$/);
  expect(() => new Client({ url: 'http://me:hush@127.0.0.1' })).toThrow(/^The URL must hold no credentials[^@]*$/);
});
