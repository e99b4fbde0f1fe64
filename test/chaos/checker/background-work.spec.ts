import { CRON_PERIOD_MS, SessionRecord, TOOLS } from '../records.ts';
import { checkScheduledMessages, checkSchedules } from './schedules.ts';
import { checkStatuses } from './statuses.ts';
import { checkTasks } from './tasks.ts';
import { checkTools } from './tools.ts';

const createReceivedEvent = (messageId, fields) => ({
  type: 'message.received',
  messageId,
  text: messageId,
  ...fields,
});
const createSettledEvent = (messageId, status) => ({ type: 'message.settled', messageId, status });
const STOP = createReceivedEvent('/stop');

function findViolationKinds(checks, { record, events }) {
  const log = events.map((event, index) => ({ seq: index + 1, at: 0, ...event }));
  return [...new Set(checks.flatMap((check) => [...check(record, log)].map(([kind]) => kind)))];
}

/** Runs `checks` on a new session for each case, after that case has mutated it. */
const testMutations = (createSession, checks, cases) =>
  test.each([['nothing is wrong', () => {}, []], ...cases])('when %s', (_, mutate, expected) => {
    const session = { record: new SessionRecord('chat-1') };
    session.events = createSession(session.record);
    mutate(session);

    expect(findViolationKinds(checks, session)).toEqual(expected);
  });

describe('an event', () => {
  const createSession = () => [
    createReceivedEvent('A', { kind: 'event' }),
    STOP,
    createSettledEvent('A', 'recorded'),
    createReceivedEvent('B', { wake: false }),
    createSettledEvent('B', 'recorded'),
  ];

  testMutations(
    createSession,
    [checkStatuses],
    [
      ['/stop erases it', ({ events }) => (events[2].status = 'cancelled'), ['wrong status']],
      ['it is recorded without a cause', ({ events }) => events.splice(1, 1), ['wrong status']],
      ["a person's message is recorded", ({ events }) => delete events[0].kind, ['wrong status']],
      ['wake: false is answered', ({ events }) => (events[4].status = 'answered'), ['wrong status']],
    ],
  );
});

describe('a scheduled message', () => {
  function createSession(record) {
    record.sent.push({ post: { id: 'A', text: 'A', scheduledAt: 100 } });
    return [
      createReceivedEvent('A', { scheduledAt: 100 }),
      STOP,
      { type: 'message.due', at: 100, message: { id: 'A', text: 'A' } },
      createSettledEvent('A', 'answered'),
    ];
  }

  testMutations(
    createSession,
    [checkScheduledMessages, checkStatuses],
    [
      ['it is due early', ({ events }) => (events[2].at = 99), ['early']],
      ['it is queued on arrival', ({ events }) => events.splice(0, 3, createReceivedEvent('A')), ['early']],
      ['it is due twice', ({ events }) => events.splice(2, 0, events[2]), ['twice']],
      ['/stop cancels it', ({ events }) => events.splice(2, 2, createSettledEvent('A', 'cancelled')), ['wrong status']],
    ],
  );
});

describe('a cron schedule', () => {
  const createFiredEvent = (duePeriod, firedPeriod = duePeriod) => ({
    type: 'schedule.fired',
    dueAt: duePeriod * CRON_PERIOD_MS,
    at: firedPeriod * CRON_PERIOD_MS,
  });
  const createOccurrence = (messageId) => createReceivedEvent(messageId, { scheduleId: 's' });

  /** The second occurrence joins the first, which still waits. The third is late, and absorbs the fourth. */
  function createSession(record) {
    record.hasSchedule = true;
    return [
      { type: 'schedule.saved', schedule: { nextAt: CRON_PERIOD_MS } },
      createFiredEvent(1),
      createOccurrence('A'),
      createFiredEvent(2),
      { type: 'run.started', messageIds: ['A'] },
      createFiredEvent(3, 4.5),
      createOccurrence('B'),
      createFiredEvent(5),
      { type: 'schedule.deleted' },
    ];
  }

  testMutations(
    createSession,
    [checkSchedules],
    [
      ['it is not stored', ({ events }) => events.splice(0), ['lost']],
      ['an occurrence fires twice', ({ events }) => events.splice(3, 0, createFiredEvent(1)), ['twice']],
      ['an occurrence queues two events', ({ events }) => events.splice(7, 0, createOccurrence('C')), ['twice']],
      ['an occurrence queues no event', ({ events }) => events.splice(6, 1), ['lost']],
      ['an occurrence is skipped', ({ events }) => events.splice(3, 1), ['lost']],
      ['an occurrence is early', ({ events }) => events[1].at--, ['early']],
      ['it fires after its deletion', ({ events }) => events.push(createFiredEvent(6)), ['twice']],
      ['it stops firing', ({ events }) => (events[8].at = 120_000), ['stuck']],
    ],
  );
});

describe('a task', () => {
  const [taskId, callId, runId, route] = ['t', 'c', 'r', { chat: 'a' }];
  const createSessionFactory = (name) => (record) => {
    record.executions.push({ callId, name });
    return [
      { type: 'run.started', runId, route },
      { type: 'tool.started', callId, name },
      { type: 'task.started', runId, taskId, callId, name },
      { type: 'tool.finished', callId, result: { outcome: 'ok', text: 'Started task t.' } },
      { type: 'task.ended', taskId, outcome: 'ok' },
      createReceivedEvent('R', { taskId, route, text: 'Task t has finished.\nresult of c' }),
    ];
  };
  const repeatExecution = ({ record }) => record.executions.push(record.executions[0]);
  const setUnknownOutcome = ({ events }) => (events[4].outcome = 'unknown');

  describe('that is not idempotent', () => {
    testMutations(
      createSessionFactory(TOOLS.task),
      [checkTasks, checkTools],
      [
        ['its outcome is unknown', setUnknownOutcome, []],
        ['it runs twice', repeatExecution, ['tool misrun']],
        ['its result has no execution', ({ record }) => record.executions.pop(), ['tool misrun']],
        ['it never ends', ({ events }) => events.splice(4), ['stuck']],
        ['its result is missing', ({ events }) => events.pop(), ['lost']],
        ['its result arrives twice', ({ events }) => events.push(events[5]), ['twice']],
        ['its result has another route', ({ events }) => (events[5].route = { chat: 'b' }), ['wrong route']],
        [
          'it is cancelled without /new',
          ({ events }) => events.splice(4, 2, { ...events[4], outcome: 'cancelled' }),
          ['tool misrun'],
        ],
      ],
    );
  });

  describe('that is idempotent', () => {
    testMutations(
      createSessionFactory(TOOLS.idempotentTask),
      [checkTasks, checkTools],
      [
        ['it runs twice', repeatExecution, []],
        ['its outcome is unknown', setUnknownOutcome, ['tool misrun']],
      ],
    );
  });
});
