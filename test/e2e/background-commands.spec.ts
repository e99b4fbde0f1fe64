// Events, schedules and tasks through the client and the CLI.
import { fileURLToPath } from 'node:url';
import { Client } from '#libs/client';
import { replyWithEcho, SteerqProcess, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const module = fileURLToPath(new URL('../fixtures/background-tools.mjs', import.meta.url));
const NEXT_YEAR = new Date().getUTCFullYear() + 1;
const FUTURE_TIME = `${NEXT_YEAR}-06-01T09:00:00+02:00`;
const YEARLY = { cron: '0 0 1 1 *', text: 'Happy\x1b new year' };

const cluster = useCluster({ apis: 1, workers: 1, config: { tools: { module } } });
const processes = [];
afterEach(() => Promise.all(processes.splice(0).map((program) => program.kill())));

function createSessions() {
  const testSession = cluster.createSession();
  const session = new Client({ url: cluster.api.getNextUrl() }).session(testSession.key);
  return { session, testSession, route: { account: session.key } };
}

function spawnSteerq(...args) {
  processes.push(new SteerqProcess([...args, '--url', cluster.api.getNextUrl()], { USER: 'me' }));
  return processes.at(-1);
}

async function runSteerq(...args) {
  const program = spawnSteerq(...args);
  const { code } = await program.waitForExit();
  return { code, output: program.output };
}

/** Resolves to the task's tool call, once it has reported progress and the session is idle. */
async function startTask(testSession) {
  (await testSession.startRunAtModelCall('Build it')).callTools('build');
  (await testSession.model.takeNext()).sendReply('Started');
  await testSession.waitUntilIdle();
  (await testSession.tools.takeNext()).returnResult('progress: half');
  const { taskId } = await testSession.waitForEvent('task.progressed');
  return { taskId, call: await testSession.tools.takeNext() };
}

describe('the client', () => {
  test('ask resolves for a recorded message, and waits for the answer to a scheduled one', async () => {
    const { session, testSession, route } = createSessions();
    testSession.model.setHandler(replyWithEcho);

    expect(await session.ask({ text: 'A', route, kind: 'event', wake: false })).toMatchObject({
      kind: 'event',
      status: 'recorded',
    });
    expect((await session.ask({ text: 'B', route, scheduledAt: new Date(Date.now() + 200) })).status).toBe('answered');

    const { id, status } = await session.send({ text: 'C', scheduledAt: FUTURE_TIME });
    const finalMessage = session.wait(id);
    await session.withdraw(id);
    expect([status, (await finalMessage).status]).toEqual(['scheduled', 'cancelled']);
  });

  test.each([new Date('tomorrow'), NaN])('rejects scheduledAt %p, which JSON would drop', async (scheduledAt) => {
    await expect(createSessions().session.send({ text: 'A', scheduledAt })).rejects.toThrow('scheduledAt is not');
  });

  test('puts, lists and deletes a schedule', async () => {
    const { session } = createSessions();
    const schedule = await session.putSchedule('a/b', YEARLY);

    expect(schedule).toEqual({ ...YEARLY, id: 'a/b', timeZone: 'UTC', nextAt: Date.UTC(NEXT_YEAR, 0) });
    expect(await session.listSchedules()).toEqual([schedule]);
    expect([await session.deleteSchedule('a/b'), await session.deleteSchedule('a/b')]).toEqual([true, false]);
  });

  test('lists and cancels a task', async () => {
    const { session, testSession } = createSessions();
    const { taskId } = await startTask(testSession);

    expect(await session.listTasks()).toMatchObject([{ id: taskId, name: 'build', progress: 'progress: half' }]);
    expect([await session.cancelTask(taskId), await session.cancelTask(taskId)]).toEqual([true, false]);
  });
});

describe('the CLI', () => {
  test('shows schedules, scheduled messages and tasks, and removes them', async () => {
    const { session, testSession } = createSessions();
    const { key } = session;
    const { taskId, call } = await startTask(testSession);
    await session.send({ id: 'later', text: 'B', scheduledAt: FUTURE_TIME });
    await session.putSchedule('yearly', YEARLY);

    const [schedules, tasks, inspect, sessions] = await Promise.all([
      runSteerq('schedules', key),
      runSteerq('tasks', key),
      runSteerq('inspect', key),
      runSteerq('sessions', '--search', key),
    ]);
    expect(schedules.output.split('\n')).toEqual([
      'DUE (UTC)            TYPE      ID      REPEATS          TEXT',
      `${NEXT_YEAR}-01-01 00:00:00  schedule  yearly  0 0 1 1 * (UTC)  "Happy\\u001b new year"`,
      `${NEXT_YEAR}-06-01 07:00:00  message   later   -                "B"`,
      '',
    ]);
    expect(tasks.output).toContain(`  ${taskId}  running  build  "progress: half"\n`);
    expect(inspect.output).toContain('idle, 0 waiting, 1 scheduled message, 1 schedule, 1 task, mode steer\n');
    expect(inspect.output).toContain(`task     ${taskId} reports progress: "progress: half"\n`);
    expect(sessions.output).toContain(`idle               0      1  ${NEXT_YEAR}-01-01 00:00:00  ${key}\n`);

    expect(
      await Promise.all([
        runSteerq('schedules', key, '--delete', 'yearly'),
        runSteerq('schedules', key, '--withdraw', 'later', '--json'),
        runSteerq('tasks', key, '--cancel', taskId),
        runSteerq('schedules', key, '--delete', 'none'),
        runSteerq('tasks', key, '--cancel', 'none'),
      ]),
    ).toEqual([
      { code: 0, output: 'Deleted the schedule "yearly".\n' },
      { code: 0, output: '{"withdrawn":"later"}\n' },
      { code: 0, output: `Cancelled the task "${taskId}".\n` },
      { code: 1, output: 'steerq: The session has no schedule "none".\n' },
      { code: 1, output: 'steerq: No task with the id "none" is running.\n' },
    ]);
    await waitUntil(() => call.isAborted);
    expect(Object.keys(await session.info()).filter((field) => /^sched|^tasks/.test(field))).toEqual([]);
  });

  test("chat prints a task's report and a schedule's answer, and no NO_REPLY", async () => {
    const { session, testSession, route } = createSessions();
    const chat = spawnSteerq('chat', '--session', session.key);
    const { taskId, call } = await startTask(testSession);
    chat.child.stdin.write('/status\n');
    await chat.waitForOutput(/you: \/status/);

    call.returnResult('built');
    (await testSession.model.takeNext()).sendReply('It is built.');
    await testSession.waitUntilIdle();
    await session.send({ text: 'Ping', kind: 'event' });
    (await testSession.model.takeNext()).sendReply('NO_REPLY');
    await testSession.waitUntilIdle();
    await session.putSchedule('tick', { cron: '* * * * * *', text: 'Tick', route });
    const request = await testSession.model.takeNext();
    await session.deleteSchedule('tick');
    testSession.model.setHandler(replyWithEcho);
    request.sendReply('Tock');

    await chat.waitForOutput(/agent: Tock/);
    expect(chat.output).toContain(`  - task ${taskId} ended: ok\n`);
    expect(chat.output).toMatch(/ event: Task \w+ \(build\) has finished.*\n {2}\| built\n.*\nagent: It is built\./);
    expect(chat.output).toMatch(/ event: Ping\n.* started a run\n.* answered\n/);
    expect(chat.output).toMatch(/schedule tick is next due.*#\d schedule tick: Tick\n.*schedule tick deleted/s);
  });
});
