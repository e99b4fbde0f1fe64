import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Queue } from 'bullmq';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const EVERY_SECOND = '* * * * * *';
const YEARLY = '0 9 1 1 *';

const sendRequest = (session, method, path, body) => session.api.sendRequest(method, session.path + path, body);
const listSchedules = async (session) => (await sendRequest(session, 'GET', '/schedules')).body.schedules;
const putSchedule = (session, fields) =>
  sendRequest(session, 'PUT', '/schedules/s1', { text: 'tick', route: { account: session.key }, ...fields });

async function useQueue({ redis }, callback) {
  const queue = new Queue('sessions', { prefix: '{steerq:jobs}', connection: { host: '127.0.0.1', port: redis.port } });
  return callback(queue).finally(() => queue.close());
}
const getJobNames = (cluster, { key }) =>
  useQueue(cluster, async (queue) =>
    (await queue.getDelayed()).filter(({ data }) => data.session === key).map(({ name }) => name),
  );

describe('on two workers', () => {
  const cluster = useCluster({ workers: 2, timeScale: 0.5, config: { tools: { builtin: ['schedule'] } } });

  test('a scheduled message shows in Bull Board, and runs when it is due even if its job is lost', async () => {
    const session = cluster.createSession();
    const dueAt = Date.now() + 700;
    const message = await session.send('A', { scheduledAt: new Date(dueAt).toISOString() });
    expect(message).toMatchObject({ status: 'scheduled', scheduledAt: dueAt });
    await waitUntil(async () => (await getJobNames(cluster, session)).includes('scheduled'));
    await useQueue(cluster, (queue) => queue.drain(true));

    const request = await session.model.takeNext();
    expect(request.at).toBeGreaterThanOrEqual(dueAt);
    replyWithEcho(request);
    expect((await session.waitForFinalStatus(message)).reply.text).toBe('re: A');
  });

  test('a timer whose job is lost fires while its session has a run', async () => {
    const session = cluster.createSession();
    await session.send('A');
    const request = await session.model.takeNext();
    await useQueue(cluster, (queue) => queue.pause());
    const message = await session.send('B', { scheduledAt: Date.now() + 300 });

    await waitUntil(async () => (await session.getEventsByType('message.due')).length === 1).finally(() =>
      useQueue(cluster, (queue) => queue.resume()),
    );

    session.model.setHandler(replyWithEcho);
    replyWithEcho(request);
    expect((await session.waitForFinalStatus(message)).status).toBe('answered');
  });

  test("a scheduled message's file outlasts /new", async () => {
    const session = cluster.createSession();
    const attach = (text) => ({ attachments: [{ mediaType: 'text/plain', data: btoa(text) }] });
    const messages = [
      await session.send('A', { wake: false, ...attach('1') }),
      await session.send('B', { scheduledAt: Date.now() + 3_600_000, ...attach('2') }),
    ];
    await session.ask('/new');

    const responses = await Promise.all(
      messages.map(({ attachments: [{ id }] }) => sendRequest(session, 'GET', `/attachments/${id}`)),
    );
    expect(responses.map(({ status }) => status)).toEqual([404, 200]);
    await session.withdraw(messages[1]);
  });

  test('a promoted job runs nothing early', async () => {
    const session = cluster.createSession();
    const message = await session.send('A', { scheduledAt: Date.now() + 3_600_000 });
    await waitUntil(async () => (await getJobNames(cluster, session)).length === 1);
    await useQueue(cluster, (queue) => queue.promoteJobs());
    await waitUntil(async () => (await getJobNames(cluster, session)).length === 1);

    expect((await session.getMessage(message)).status).toBe('scheduled');
    await session.withdraw(message);
    await waitUntil(async () => (await getJobNames(cluster, session)).length === 0);
  });

  test('each occurrence fires once, also during a run and when a worker is killed', async () => {
    const session = cluster.createSession();
    const { body: schedule } = await putSchedule(session, { cron: EVERY_SECOND });
    expect(await listSchedules(session)).toMatchObject([{ id: 's1', cron: EVERY_SECOND, timeZone: 'UTC' }]);
    const firstRequest = await session.model.takeNext();
    await session.waitForEvent('message.received', 2);
    replyWithEcho(firstRequest);
    session.model.setHandler(replyWithEcho);
    await cluster.workers[0].kill();
    await session.waitForEvent('schedule.fired', 4);
    expect((await sendRequest(session, 'DELETE', '/schedules/s1')).status).toBe(204);

    const firings = await session.getEventsByType('schedule.fired');
    expect(firings[0].dueAt).toBe(schedule.nextAt);
    expect(new Set(firings.map(({ dueAt }) => dueAt)).size).toBe(firings.length);
    expect(firings.filter(({ at, dueAt }) => at < dueAt)).toEqual([]);
  });

  test.each([
    ['cron', { cron: '61 * * * *' }],
    ['cron', { cron: '0 0 30 2 *' }],
    ['cron', {}],
    ['timeZone', { cron: YEARLY, timeZone: 'Mars/Olympus' }],
  ])('a bad %s gets a 400 that names it: %j', async (field, fields) => {
    const { status, body } = await putSchedule(cluster.createSession(), fields);
    expect([status, body.detail]).toEqual([400, expect.stringMatching(`^${field} `)]);
  });

  test.each(['tomorrow', '2030-01-08T09:00:00', 1_900_000_000, '2099-01-01T00:00:00Z', true])(
    'scheduledAt %j gets a 400 that names it',
    async (scheduledAt) => {
      const { status, body } = await cluster.createSession().postMessage('A', { scheduledAt });
      expect([status, body.detail]).toEqual([400, expect.stringMatching('^scheduledAt must be')]);
    },
  );

  test('the model sets a reminder, which arrives as an event', async () => {
    const session = cluster.createSession();
    const setReminder = (fields) => ({ name: 'schedule', args: { action: 'set', text: 'Call Asha', ...fields } });
    const request = await session.startRunAtModelCall('Remind me');
    request.callTools(setReminder({ at: new Date(Date.now() + 1500).toISOString() }), setReminder({ cron: YEARLY }));
    const followUp = await session.model.takeNext();
    expect(followUp.results).toEqual([expect.stringMatching(/^Set: /), 'This action needs "timeZone".']);
    followUp.sendReply('I will');

    const reminder = await session.model.takeNext();
    expect(reminder.body.messages.at(-1).content).toMatch(/^\[message-from \{"kind":"event".*\nCall Asha$/);
    reminder.sendReply('Call Asha');
    expect(await listSchedules(session)).toEqual([]);
  });

  test('NO_REPLY is never streamed, and a reply that only starts like it is', async () => {
    const session = cluster.createSession();
    const stream = await session.followEvents();
    for (const [index, ending] of ['REPLY', 'WAY'].entries()) {
      const request = await session.startRunAtModelCall('A', { kind: 'event' });
      request.streamText('NO_');
      request.sendReply(ending);
      await session.waitForEvent('run.ended', index + 1);
    }
    await waitUntil(() => stream.events.filter(({ type }) => type === 'run.ended').length === 2);
    stream.close();
    expect(stream.deltas.map(({ text }) => text).join('')).toBe('NO_WAY');
  });

  test('an imported copy does not fire, and erasing removes the jobs', async () => {
    const [session, copy] = [cluster.createSession(), cluster.createSession()];
    await putSchedule(session, { cron: YEARLY });
    await session.send('A', { scheduledAt: Date.now() + 3_600_000 });
    const url = cluster.api.getNextUrl();
    const body = await (await fetch(`${url}${session.path}/export`)).text();
    const headers = { 'content-type': 'application/x-ndjson' };
    expect((await fetch(`${url}${copy.path}/import`, { method: 'POST', headers, body })).status).toBe(201);
    expect([await listSchedules(copy), (await copy.getView()).scheduled]).toEqual([[], undefined]);

    expect(await getJobNames(cluster, session)).toHaveLength(2);
    await sendRequest(session, 'DELETE', '');
    expect(await getJobNames(cluster, session)).toEqual([]);
  });
});

describe('with an archive and expiry', () => {
  const directory = mkdtempSync(join(tmpdir(), 'steerq-archive-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  const cluster = useCluster({ config: { archive: { directory, afterIdleMs: 1000 }, expiry: { afterIdleMs: 1500 } } });
  const listSessions = async () => (await cluster.api.sendRequest('GET', '/v1/sessions')).body.sessions;

  test('an archived session wakes for its scheduled message, and expiry spares it', async () => {
    const [session, other] = [cluster.createSession(), cluster.createSession()];
    await session.send('A', { scheduledAt: Date.now() + 4500 });
    await other.ask('/status');
    await waitUntil(async () => (await listSessions()).every(({ key, archived }) => key === session.key && archived));
    expect(await listSessions()).toMatchObject([{ key: session.key, archived: true }]);

    const request = await session.model.takeNext();
    expect(request.newTexts).toEqual(['A']);
    replyWithEcho(request);
  });
});
