import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Message } from '#libs/session';
import { getBody, replyWithEcho, SteerqProcess, waitUntil, type Session } from '../support/index.ts';
import { ChannelsCluster, FakeDiscord, FakeSlack, FakeTelegram } from '../support/platforms/index.ts';
import { TranscriptionServer } from '../support/transcription-server.ts';

const telegram = new FakeTelegram();
const PLATFORMS = [telegram, new FakeSlack(), new FakeDiscord()];
const server = new TranscriptionServer();
const channels = new ChannelsCluster(PLATFORMS, { timeScale: 0.5, config: { transcription: server.config } });

beforeAll(async () => {
  await server.start();
  await channels.start();
});
afterAll(async () => {
  await channels.stop();
  server.stop();
  const violations = [...channels.violations, ...server.violations];
  if (channels.output.includes(server.config.apiKey)) violations.push('A process logged transcription.apiKey.');
  if (violations.length > 0) throw new Error(violations.join('\n'));
});

function createVoiceNote() {
  const data = randomBytes(32);
  return { file: { name: 'note.ogg', mediaType: 'audio/ogg', data, isVoice: true }, requests: server.getQueue(data) };
}

function openChat(platform: (typeof PLATFORMS)[number]) {
  const chat = platform.createChat();
  const session = channels.getSession(chat);
  session.model.setHandler(replyWithEcho);
  return { chat, session };
}

function createHttpSession(): Session {
  const session = channels.getSession({ platform: { name: 'http' }, id: randomBytes(8).toString('hex') });
  session.model.setHandler(replyWithEcho);
  return session;
}

async function postFile(session: Session, text: string, data: Buffer, mediaType?: string): Promise<Message> {
  const route = { channel: 'http', chat: session.key.split(':')[1] };
  const body = { text, route, attachments: [{ mediaType, data: data.toString('base64') }] };
  return getBody(await session.api.sendRequest<Message>('POST', `${session.path}/messages`, body), 202);
}

describe.each(PLATFORMS)('$channel', (platform) => {
  test.concurrent('answers a voice note before the text that was typed after it', async () => {
    const { chat, session } = openChat(platform);
    const { file, requests } = createVoiceNote();
    chat.sendMessage('', { file });
    chat.sendMessage('typed');
    const request = await requests.takeNext();
    await session.waitForEvent('message.received', 2);
    request.sendTranscript('/stop');
    expect(await chat.waitForMessages(2)).toEqual(['re: /stop', 're: typed']);
    const modelInput = JSON.stringify(session.model.all[0]!.body);
    expect(modelInput).toContain('transcribed from a voice note');
    expect(modelInput).not.toContain('audio/ogg');
    expect(requests.all).toHaveLength(1);
  });

  test.concurrent('reads a text file that has a generic media type', async () => {
    const { chat, session } = openChat(platform);
    const file = { name: 'notes.md', mediaType: 'application/octet-stream', data: Buffer.from('# Agenda') };
    chat.sendMessage('read', { file });
    await chat.waitForMessages(1);
    expect(JSON.stringify(session.model.all[0]!.body)).toContain('# Agenda');
  });
});

test.concurrent('waits out an outage with one notice', async () => {
  const { chat, session } = openChat(telegram);
  const { file, requests } = createVoiceNote();
  chat.sendMessage('', { file });
  (await requests.takeNext()).dropConnection();
  (await requests.takeNext()).sendError(429, { 'retry-after': '3' });
  const request = await requests.takeNext();
  const { until, at } = await session.waitForEvent('transcription.delayed', 2);
  expect(until - at).toBe(3000);
  chat.sendMessage('/status');
  await chat.waitForMessages(2);
  request.sendTranscript('spoken');
  expect(await chat.waitForMessages(3)).toEqual([
    'The answer is delayed, because transcription is unavailable. It will follow here.',
    'Idle. 1 waiting: 1 steer. A voice note is delayed, because transcription is unavailable.',
    're: spoken',
  ]);
});

test.concurrent('reports a permanent failure, and transcribes again on /retry', async () => {
  const { chat } = openChat(telegram);
  const { file, requests } = createVoiceNote();
  chat.sendMessage('', { file });
  (await requests.takeNext()).sendError(401);
  await chat.waitForMessages(1);
  chat.sendMessage('/retry');
  (await requests.takeNext()).sendTranscript('spoken');
  expect(await chat.waitForMessages(3)).toEqual([
    expect.stringMatching(/^The voice note was not transcribed.*Ask the operator/),
    'Retrying your message.',
    're: spoken',
  ]);
});

test.concurrent('fails audio that always gets a 500 from a healthy endpoint, and retries it over HTTP', async () => {
  const session = createHttpSession();
  const { file, requests } = createVoiceNote();
  const message = await postFile(session, 'Caption', file.data, 'audio/mpeg');
  for (let attempt = 0; attempt < 3; attempt++) (await requests.takeNext()).sendError(500);
  expect(await session.waitForFinalStatus(message)).toMatchObject({ notice: { code: 'transcription-failed' } });

  const { body: retry } = await session.api.sendRequest<Message>(
    'POST',
    `${session.path}/messages/${message.id}/retry`,
  );
  (await requests.takeNext()).sendTranscript('spoken');
  const expected = { status: 'answered', text: 'Caption\n\nspoken', transcript: 'spoken' };
  expect(await session.waitForFinalStatus(retry)).toMatchObject(expected);
  expect(await session.getMessage(retry)).toMatchObject(expected);
});

test.concurrent('aborts the request of a withdrawn message', async () => {
  const session = createHttpSession();
  const { file, requests } = createVoiceNote();
  const message = await postFile(session, 'Caption', file.data, 'audio/x-m4a');
  const request = await requests.takeNext();
  expect((await session.withdraw(message)).body.status).toBe('cancelled');
  await waitUntil(() => request.isAborted);
});

test.concurrent('reads a text file that has no media type over HTTP', async () => {
  const session = createHttpSession();
  await session.waitForFinalStatus(await postFile(session, 'read', Buffer.from('# Agenda')));
  expect(JSON.stringify(session.model.all[0]!.body)).toContain('# Agenda');
});

test.concurrent('steerq doctor checks the endpoint, and prints no secret', async () => {
  const { configFile, redis } = channels.cluster;
  const file = join(dirname(configFile), 'doctor.json');
  await writeFile(file, JSON.stringify({ transcription: server.config }));
  const doctor = new SteerqProcess(['doctor', '--config', file], { STEERQ_REDIS_URL: redis.url });
  await doctor.waitForOutput(/ok {4}transcription: whisper-1 transcribes audio at 127\.0\.0\.1/);
  expect(doctor.output).not.toContain(server.config.apiKey);
});

describe('with a killed worker', () => {
  const killWorker = () => channels.cluster.workers[0]!.kill();

  test('loses no voice note before, during or after its request, or in its backoff', async () => {
    const session = createHttpSession();
    const { file, requests } = createVoiceNote();
    await killWorker();
    const message = await postFile(session, 'Caption', file.data, 'audio/ogg');
    await channels.cluster.replaceExitedProcesses();

    await requests.takeNext();
    await killWorker();
    await channels.cluster.replaceExitedProcesses();

    (await requests.takeNext()).sendError(503);
    await session.waitForEvent('transcription.delayed');
    await killWorker();
    // Only the deadline index can recover it now.
    const { redis } = channels.cluster;
    await redis.call('DEL', ...((await redis.call('KEYS', '{steerq:jobs}:*')) as string[]));
    await channels.cluster.replaceExitedProcesses();

    (await requests.takeNext()).sendTranscript('spoken');
    await session.waitForEvent('message.transcribed');
    await killWorker();
    await channels.cluster.replaceExitedProcesses();
    expect(await session.waitForFinalStatus(message)).toMatchObject({ status: 'answered', transcript: 'spoken' });
    expect(requests.all).toHaveLength(3);
  }, 90_000);
});
