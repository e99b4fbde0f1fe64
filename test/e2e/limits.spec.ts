import { MAX_TEXT_CHARS } from '#libs/session';
import { sendRequest, EventStreamReader, expectProblem, type RequestOptions } from '../support/http.ts';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const cluster = useCluster({
  // Shortens `streamIdleMs`.
  timeScale: 0.4,
  config: { limits: { streams: 3, senderPerMinute: 5, attachments: { messageBytes: 100_000 } } },
});
const callApi = (path: string, request?: RequestOptions) => sendRequest(cluster.api.getNextUrl(), path, request);
const openStream = (path: string, headers = {}) =>
  EventStreamReader.start(cluster.api.getNextUrl(), `${path}/events`, headers);
/** A stream that was just closed may still count towards the limit. */
const openStreamWithRetry = (path: string, headers = {}) =>
  waitUntil(() => openStream(path, headers).catch(() => undefined));

it('accepts the longest text with every character escaped', async () => {
  const session = cluster.createSession();
  const body = `{"text":"${'\\u00e9'.repeat(MAX_TEXT_CHARS)}","route":{"account":"${session.key}"}}`;
  expect((await callApi(`${session.path}/messages`, { body })).status).toBe(202);
  const request = await session.model.takeNext();
  expect(request.newTexts).toEqual(['é'.repeat(MAX_TEXT_CHARS)]);
  request.sendReply('Hello');
});

it.each([
  [
    'a longer text',
    { body: { text: 'a'.repeat(MAX_TEXT_CHARS + 1) } },
    413,
    'too-large',
    'text has 200001 characters; the limit is 200000.',
  ],
  ['a larger body', { body: '{}'.padEnd(1_400_001) }, 413, 'too-large', 'The body is over 1400000 bytes.'],
  ['deep nesting', { body: '['.repeat(1_000_000) }, 400, 'invalid', 'The body is nested more than 32 levels deep.'],
  ['many values', { body: Array(100_000).fill(0) }, 400, 'invalid', 'The body holds more than 10000 values.'],
  [
    'a long name',
    { body: { text: 'A', sender: { name: 'n'.repeat(257) } } },
    400,
    'invalid',
    'sender.name must be text of at most 256 characters.',
  ],
  [
    'large headers',
    { body: { text: 'A' }, headers: { padding: 'p'.repeat(33_000) } },
    431,
    'too-large',
    'The URL and headers are too large.',
  ],
])('rejects %s, and stores nothing', async (_, request, status, code, detail) => {
  const session = cluster.createSession();
  expect(await callApi(`${session.path}/messages`, request)).toEqual(expectProblem(status, code, detail));
  expect(await session.getView()).toBeUndefined();
});

it('delivers its 413 to a client that is still sending', async () => {
  const url = `${cluster.api.getNextUrl()}${cluster.createSession().path}/messages`;
  const body = Buffer.alloc(16_000_000, ' ');
  for (let attempt = 0; attempt < 8; attempt++) expect((await fetch(url, { method: 'POST', body })).status).toBe(413);
});

it('rejects a message for a full queue', async () => {
  const session = cluster.createSession();
  await session.ask('/queue followup cap:1');
  await session.startRunAtModelCall('A');
  await session.send('B');
  const rejected = await callApi(`${session.path}/messages`, { body: { text: 'C' } });
  expect(rejected).toEqual(expectProblem(429, 'queue-full', expect.any(String)));
  expect(rejected.headers['retry-after']).toBeUndefined();
  await session.stop();
});

it('limits the rate of one sender, and not of the bot that they share', async () => {
  const session = cluster.createSession();
  const postMessage = (id: string) =>
    callApi(`${session.path}/messages`, { body: { text: '/status', sender: { id } } });
  for (let sent = 0; sent < 5; sent++) expect((await postMessage('limited')).status).toBe(202);
  const rejected = await postMessage('limited');
  expect(rejected).toEqual(expectProblem(429, 'rate-limited', expect.any(String)));
  expect(rejected.headers['retry-after']).toMatch(/^[1-9]\d?$/);
  expect((await postMessage('other')).status).toBe(202);
});

it('rejects a stream over the limit, until one closes', async () => {
  const { path } = cluster.createSession();
  const streams = [await openStream(path), await openStream(path), await openStream(path)];
  const rejected = await callApi(`${path}/events`, { headers: { accept: 'text/event-stream' } });
  expect(rejected).toEqual(
    expectProblem(503, 'unavailable', 'This process has its 3 event streams open (limits.streams).'),
  );
  for (const stream of streams) stream.close();
  (await openStreamWithRetry(path)).close();
});

it('rejects a long poll over the limit before it stores the message, and releases the slots afterwards', async () => {
  const session = cluster.createSession();
  const postMessage = (text: string) =>
    callApi(`${session.path}/messages?wait=true`, { body: { text, route: { account: session.key } } });
  const waits = ['A', 'B', 'C'].map(postMessage);
  await session.waitForEvent('message.received', 3);

  expect(await postMessage('D')).toEqual(
    expectProblem(503, 'unavailable', 'This process has 3 pending long polls, its limit (limits.streams).'),
  );
  session.model.setHandler(replyWithEcho);
  await Promise.all(waits);
  expect((await postMessage('E')).status).toBe(200);
  expect(await session.getEventsByType('message.received')).toHaveLength(4);
});

it('keeps an idle stream alive, and disconnects a stalled client, which can then resume', async () => {
  const [session, other] = [cluster.createSession(), cluster.createSession()];
  session.model.setHandler(replyWithEcho);
  await session.ask('A');
  const [stalled, idleStream, spare] = [
    await openStreamWithRetry(session.path),
    await openStreamWithRetry(other.path),
    await openStreamWithRetry(other.path),
  ];
  await waitUntil(() => stalled.hasEvent('run.ended'));
  stalled.response.pause();

  // Edits grow the log past the socket buffers, and send the model nothing.
  await session.ask('/queue debounce:5m');
  session.model.setHandler(() => {});
  await session.send('B');
  await session.waitForEvent('run.started', 2);
  const waiting = await session.send('C', { mode: 'followup' });
  for (let edit = 0; edit < 80; edit++) await session.edit(waiting, String(edit).padEnd(MAX_TEXT_CHARS, 'x'));
  await session.stop();
  await session.waitUntilIdle();

  const freed = await waitUntil(() => openStream(other.path).catch(() => undefined), { timeoutMs: 40_000 });
  await waitUntil(() => idleStream.comments.length > 0);
  expect([idleStream.comments[0], idleStream.closed]).toEqual(['keep-alive', false]);
  for (const stream of [freed, idleStream, spare]) stream.close();
  stalled.response.resume();
  await waitUntil(() => stalled.closed);

  const seqs = (await session.getEvents()).map(({ seq }) => String(seq));
  const getEventIds = ({ events }: EventStreamReader) => events.flatMap(({ id }) => id ?? []);
  const resumed = await openStreamWithRetry(session.path, { 'last-event-id': getEventIds(stalled).at(-1) });
  await waitUntil(() => getEventIds(resumed).at(-1) === seqs.at(-1));
  expect([...getEventIds(stalled), ...getEventIds(resumed)]).toEqual(seqs);
  resumed.close();
}, 90_000);
