import { randomUUID } from 'node:crypto';
import { ApprovalService, IngestionModule, IngestionService, OperatorService } from '#libs/ingestion';
import { RedisServer } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const config = { limits: { senderPerMinute: 1 }, access: { roles: { guest: { commands: ['status'] } } } };

let server;
let store;
let ingestion;
let key;

beforeAll(async () => {
  server = await RedisServer.start();
  store = await openEventStore(server.url, { config, imports: [IngestionModule] });
  ingestion = store.app.get(IngestionService);
});
beforeEach(() => {
  key = randomUUID();
});
afterAll(async () => {
  await store.close();
  await server.stop();
});

const getEventTypes = async () => (await store.queries.getEvents(key, 0, 100)).map(({ type }) => type);
const createUpload = (text) => ({ mediaType: 'text/plain', data: Buffer.from(text) });

it('resolves once the message and its files are stored', async () => {
  const message = await ingestion.postMessage(key, { text: 'A', attachments: [createUpload('abc')] });
  expect(message).toMatchObject({ seq: 1, text: 'A', mode: 'steer', status: 'queued' });
  expect(await store.queries.getMessage(key, message.id)).toEqual(message);
  expect(String(await store.queries.getAttachment(key, message.attachments[0].id))).toBe('abc');
});

it('compares a duplicate with the original message, even after an edit', async () => {
  await ingestion.postMessage(key, { id: 'm1', text: 'A' });
  await ingestion.editMessage(key, 'm1', 'B');
  expect(await ingestion.postMessage(key, { id: 'm1', text: 'A' })).toMatchObject({ text: 'B', duplicate: true });
});

it.each([
  ['text', { text: 'B' }],
  ['sender', { sender: { name: 'Example' } }],
  ['route', { route: { chat: '1' } }],
  ['attachment', { attachments: [createUpload('abc')] }],
])('rejects a reused id with another %s', async (_, fields) => {
  await ingestion.postMessage(key, { id: 'm1', text: 'A' });
  await expect(ingestion.postMessage(key, { id: 'm1', text: 'A', ...fields })).rejects.toMatchObject({
    code: 'conflict',
  });
  expect(await getEventTypes()).toEqual(['message.received']);
});

it('withdraws a waiting message, and rejects an unknown id', async () => {
  await ingestion.postMessage(key, { id: 'm1', text: 'A' });
  expect((await ingestion.withdrawMessage(key, 'm1')).status).toBe('cancelled');
  await expect(ingestion.withdrawMessage(key, 'm2')).rejects.toMatchObject({ code: 'not-found' });
});

it('applies the rate limit, except to a message with a rejection notice', async () => {
  const message = { text: 'A', sender: { id: key } };
  await ingestion.postMessage(key, message);
  await expect(ingestion.postMessage(key, message)).rejects.toMatchObject({ code: 'rate-limited' });
  expect(await ingestion.postMessage(key, message, { rejectionNotice: 'Too fast.' })).toMatchObject({
    status: 'failed',
    notice: { text: 'Too fast.' },
  });
});

it('stops a session only for a role that allows it', async () => {
  const { id } = await ingestion.postMessage(key, { text: 'A' });
  await expect(ingestion.stopSession(key, { role: 'guest' })).rejects.toMatchObject({ code: 'forbidden' });
  await ingestion.stopSession(key);
  expect((await store.queries.getMessage(key, id)).status).toBe('cancelled');
});

it("stores an operator's reply once", async () => {
  const operator = store.app.get(OperatorService);
  await operator.pauseSession(key);
  await ingestion.postMessage(key, { id: 'm1', text: 'A' });
  const reply = { id: 'r1', text: 'Hello' };
  expect(await operator.postReply(key, reply)).toEqual({ messageIds: ['m1'] });
  expect(await operator.postReply(key, reply)).toEqual({ messageIds: [], duplicate: true });
});

it('rejects a decision on a call that requested no approval', async () => {
  const decision = store.app.get(ApprovalService).decideApproval(key, { callId: 'c1', approve: true }, 'operator');
  await expect(decision).rejects.toMatchObject({ code: 'not-found' });
});
