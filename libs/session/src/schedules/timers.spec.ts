import { MAX_CHAIN_LENGTH } from '../messages/admit-message.js';
import { DEFAULT_SETTINGS } from '../messages/settings.js';
import { MAX_PENDING_PER_ROUTE } from '../outbox/create-deliveries.js';
import { createRunningSession, POLICY, Simulation, summarizeEvents } from '../testing/simulation.js';

const MINUTE_MS = 60_000;

function fireAfter(session, delayMs, roleTools, hasWorkspace = false) {
  session.now += delayMs;
  const policy = {
    getDefaults: () => DEFAULT_SETTINGS,
    getRoleTools: () => roleTools,
    hasWorkspace: () => hasWorkspace,
    getNextOccurrence: (_, afterMs) => afterMs + MINUTE_MS,
  };
  return session.applyCommand({ type: 'fireTimers', policy });
}

function putSchedule(session, fields, role = POLICY.role) {
  const schedule = { id: 'daily', text: 'tick', cron: '* * * * *', timeZone: 'UTC', nextAt: session.now + MINUTE_MS };
  return session.applyCommand({
    type: 'putSchedule',
    schedule: { ...schedule, ...fields },
    policy: { ...POLICY, role },
  });
}

describe('a scheduled message', () => {
  test('holds up nothing, outlives /stop and /new, and runs with its last edit when it is due', () => {
    const session = new Simulation();
    session.postMessage('later', { scheduledAt: session.now + MINUTE_MS });
    session.postMessage('A');
    session.claimRun();
    session.sendReply();
    session.postMessage('/new');
    session.applyCommand({ type: 'edit', messageId: 'later', text: 'edited' });

    expect([fireAfter(session, MINUTE_MS - 1), session.claimRun()]).toEqual([[], []]);
    expect(summarizeEvents([...fireAfter(session, 1), ...session.claimRun()])).toEqual([
      'message.due',
      'run.started later',
    ]);
    expect(session.history).toEqual(['edited']);
  });

  test('can be withdrawn', () => {
    const session = new Simulation();
    session.postMessage('later', { scheduledAt: session.now + 1 });
    session.applyCommand({ type: 'withdraw', messageId: 'later' });
    expect(fireAfter(session, 1)).toEqual([]);
  });

  test('interrupts only when it is due, and several are queued in order of time', () => {
    const session = createRunningSession();
    session.postMessage('second', { scheduledAt: session.now + 2 });
    session.postMessage('first', { scheduledAt: session.now + 1, mode: 'interrupt' });
    expect(session.state.run.abortReason).toBeUndefined();

    fireAfter(session, 2);
    expect([session.state.run.abortReason, session.state.waiting.map(({ id }) => id)]).toEqual([
      'interrupt',
      ['first', 'second'],
    ]);
  });

  test.each([[{ scheduledAt: 2_000_000 }], [{ wake: false }]])('with %j, fills no queue but its own', (fields) => {
    const session = new Simulation();
    const postLongMessage = (id, overrides) => session.postMessage('x'.repeat(200_000), { id, ...overrides });
    for (let index = 0; index < 10; index++) postLongMessage(`${index}`, fields);
    expect(() => postLongMessage('more', fields)).toThrow('at most 2000000 characters');
    expect(postLongMessage('now')).toMatchObject([{ opensRun: true }]);
  });

  test('cannot be a command, and has a limit', () => {
    const session = new Simulation();
    const scheduleMessage = (text) => session.postMessage(text, { scheduledAt: session.now + 1 });
    expect(() => scheduleMessage('/stop')).toThrow('A command takes neither scheduledAt');
    for (let index = 0; index < 100; index++) scheduleMessage(`${index}`);
    expect(() => scheduleMessage('more')).toThrow('100 messages with scheduledAt');
  });
});

describe('a schedule', () => {
  test('fires once for the occurrences that were missed, or that came while the last one waited', () => {
    const session = new Simulation();
    putSchedule(session);
    fireAfter(session, 10 * MINUTE_MS);
    expect(fireAfter(session, 0)).toEqual([]);
    expect(summarizeEvents(fireAfter(session, MINUTE_MS))).toEqual(['schedule.fired']);

    session.claimRun();
    fireAfter(session, MINUTE_MS);
    session.sendReply();
    expect(session.history).toEqual(['tick', 'reply', 'tick']);
  });

  test('keeps its next time when it is saved again unchanged', () => {
    const session = new Simulation();
    putSchedule(session);
    session.now += MINUTE_MS;
    putSchedule(session, { text: 'tock' });
    expect(fireAfter(session, 0)).toMatchObject([{ type: 'schedule.fired' }, { text: 'tock', kind: 'event' }]);
  });

  test.each([
    [undefined, ['a', 'b']],
    [['b', 'c'], ['b']],
  ])("gains no tool when its maker's role comes to have %j", (roleTools, expected) => {
    const session = new Simulation();
    putSchedule(session, { sender: { id: 'u', role: 'guest' } }, { tools: ['a', 'b'] });
    fireAfter(session, MINUTE_MS, roleTools);
    expect(session.claimRun()).toMatchObject([{ tools: expected }]);
  });

  test('gains no shell when its agent gets a workspace, like a scheduled message', () => {
    const session = new Simulation();
    putSchedule(session);
    session.postMessage('later', { scheduledAt: session.now + 1 });
    fireAfter(session, MINUTE_MS, undefined, true);
    expect(session.state.waiting.map(({ tools }) => tools)).toEqual([['!shell'], ['!shell']]);
  });

  test("starts no run while its route's outbox is full, and never becomes the latest route", () => {
    const session = new Simulation();
    putSchedule(session, { via: 'webhook', route: { channel: 'webhook' } });
    for (let index = 0; index <= MAX_PENDING_PER_ROUTE; index++) {
      fireAfter(session, MINUTE_MS);
      if (session.claimRun().length > 0) session.sendReply();
    }
    expect([session.state.outbox.pending.length, session.state.latestRoute]).toEqual([
      MAX_PENDING_PER_ROUTE,
      undefined,
    ]);
  });

  test("is not answered by an operator's reply", () => {
    const session = new Simulation();
    putSchedule(session, { route: { chat: 'other' } });
    session.applyCommand({ type: 'pause' });
    session.postMessage('A');
    fireAfter(session, MINUTE_MS);
    for (const route of [undefined, { chat: 'other' }])
      session.applyCommand({ type: 'reply', reply: { text: 'Hi', route } });
    expect(session.state.waiting).toMatchObject([{ text: 'tick' }]);
  });

  test('needs the stop right to interrupt', () => {
    expect(() => putSchedule(new Simulation(), { mode: 'interrupt' }, { commands: [] })).toThrow('may not interrupt');
  });
});

function setReminder(session, fields) {
  session.requestToolCalls('c1');
  const action = { type: 'saveSchedule', schedule: { id: 'again', text: 'again', nextAt: session.now + 1, ...fields } };
  session.applyStep({ type: 'executeSessionCall', callId: 'c1', action });
  session.completeTurn();
  session.sendReply('NO_REPLY');
  fireAfter(session, 1);
  return session.claimRun().length > 0;
}

test("a reminder is marked as the agent's text, and not as a system's", () => {
  const session = createRunningSession();
  setReminder(session);
  expect(session.transcript.entries.at(-1).text).toContain('"author":"an agent');
});

test('a repeating reminder ends with its chain', () => {
  const session = createRunningSession();
  for (let index = 0; index < MAX_CHAIN_LENGTH; index++) setReminder(session);
  setReminder(session, { cron: '* * * * *', timeZone: 'UTC' });
  expect(session.state.schedules).toEqual([]);
});

test('reminders that keep setting reminders are stopped with a notice, until a person writes', () => {
  const session = createRunningSession({ via: 'telegram', route: { channel: 'telegram', chat: '1' } });
  let wakeCount = 0;
  while (setReminder(session)) wakeCount++;
  expect(wakeCount).toBe(MAX_CHAIN_LENGTH);
  expect(session.state.outbox.pending).toMatchObject([
    { kind: 'notice', text: expect.stringContaining('kept waking itself') },
  ]);

  session.postMessage('B');
  session.claimRun();
  expect(setReminder(session)).toBe(true);
});
