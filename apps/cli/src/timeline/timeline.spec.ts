import { EVENT_SCHEMAS } from '#libs/retention';
import { formatTimeline } from './timeline.js';

const run = { runId: 'r' };
const call = { ...run, callId: 'c', name: 'refund' };
const usage = { inputTokens: 9, outputTokens: 2 };
const sender = { id: 'u1', name: 'Alice' };

/** An event of each type, with its expected line. */
const EVENT_CASES: [type: string, fields: object, line: string][] = [
  [
    'message.received',
    { messageId: 'a', text: 'Hi', mode: 'steer', sender, route: { channel: 'slack', chat: 'C1' } },
    '#1       arrives from Alice (id a, steer, on slack/C1): "Hi"',
  ],
  [
    'message.received',
    { messageId: 'b', text: 'See', attachments: [{ mediaType: 'image/png' }] },
    '#2       arrives (id b, with image/png): "See"',
  ],
  ['message.edited', { messageId: 'b', text: 'Look' }, '#2       is edited: "Look"'],
  ['run.started', { ...run, messageIds: ['a'], owner: 'w1.4' }, 'run 1    starts for #1 (worker w1)'],
  ['steering.offered', { ...run, messageIds: ['b'] }, 'run 1    is offered #2'],
  ['steering.refused', { ...run, messageIds: ['b'] }, 'run 1    rejects the offer of #2'],
  ['messages.steered', { ...run, messageIds: ['b'] }, 'run 1    takes in #2'],
  [
    'assistant.message',
    { ...run, text: '', toolCalls: [call], usage, fallback: 'spare' },
    'run 1    asks for refund (9 tokens in, 2 out, fallback spare)',
  ],
  [
    'approval.requested',
    { ...call, args: 17, expiresAt: 60_000 },
    'run 1    needs approval for refund (call c, until 1970-01-01T00:01:00.000Z): "17"',
  ],
  ['run.released', run, 'run 1    is released by its worker'],
  ['approval.decided', { ...call, decision: 'approved', sender }, 'run 1    has refund approved by Alice'],
  ['run.resumed', { ...run, owner: 'w2.1', cause: 'crash' }, 'run 1    is taken over from a lost worker (worker w2)'],
  ['trial.started', run, 'run 1    starts a trial after repeated crashes'],
  ['tool.started', call, 'run 1    calls refund (call c)'],
  ['trial.passed', run, 'run 1    passes its trial'],
  ['tool.returned', call, 'run 1    holds an early result of refund (call c)'],
  [
    'tool.finished',
    { ...call, result: { outcome: 'error', text: 'No' } },
    'run 1    has its refund end as error (call c): "No"',
  ],
  ['turn.ended', run, 'run 1    reaches a boundary'],
  ['history.compacted', { ...run, summary: 'So far', kept: [] }, 'run 1    compacts the history (0 kept): "So far"'],
  ['attachments.withheld', { ...run, attachmentIds: ['f'] }, 'run 1    withholds 1 file that the model refused'],
  ['delivery.previewed', run, 'outbox   shows the unfinished text of run 1'],
  ['session.stopped', {}, 'session  is stopped'],
  ['run.aborting', { ...run, reason: 'stop' }, 'run 1    is aborted by a stop'],
  ['message.settled', { messageId: 'a', status: 'cancelled', notice: 'Stopped.' }, '#1       is cancelled: "Stopped."'],
  ['run.ended', { ...run, outcome: 'aborted', reason: 'stop' }, 'run 1    ends aborted'],
  [
    'delivery.queued',
    { kind: 'notice', via: 'slack', messageIds: ['a'] },
    'outbox   queues delivery 26 (notice, via slack, for #1)',
  ],
  ['delivery.failed', { deliverySeq: 26, reason: 'Blocked' }, 'outbox   gives up delivery 26: "Blocked"'],
  ['delivery.delayed', { deliverySeq: 26, reason: 'HTTP 503' }, 'outbox   keeps retrying delivery 26: "HTTP 503"'],
  ['delivery.retried', { deliverySeq: 26 }, 'outbox   tries delivery 26 again'],
  ['delivery.progressed', { deliverySeq: 26, partsSent: 2 }, 'outbox   has sent 2 parts of delivery 26'],
  ['delivery.completed', { deliverySeq: 26 }, 'outbox   completes delivery 26'],
  ['session.paused', { sender }, 'session  is paused by Alice'],
  ['operator.replied', { text: 'Here', messageIds: ['b'] }, `session  gets a person's reply to #2: "Here"`],
  ['session.resumed', {}, 'session  is resumed'],
  ['settings.changed', { settings: { mode: 'collect' } }, 'session  changes its settings (mode collect)'],
  ['history.cleared', {}, 'session  starts an empty history'],
  [
    'history.rewound',
    { messageId: 'b', fromSeq: 3, messageIds: ['b'] },
    '#2       is rewound, with all that followed it',
  ],
  ['instructions.computed', run, 'run 1    computes its instructions'],
  ['usage.recorded', { ...run, usage }, 'run 1    calls the model (9 tokens in, 2 out)'],
  [
    'run.delayed',
    { ...run, reason: 'rate-limit', until: 0, queued: true },
    'run 1    is delayed, because the model is at its rate limit (queued, until 1970-01-01T00:00:00.000Z)',
  ],
  ['history.repaired', { ...run, shape: 'alternating' }, 'run 1    repairs the history (shape alternating)'],
  ['requests.recorded', { ...run, requestOutcomes: { a: 'unknown' } }, 'run 1    records 1 request outcome'],
  ['message.due', { message: { id: 'b' } }, 'session  queues #2, which is due'],
  [
    'schedule.saved',
    { schedule: { id: 'daily', cron: '0 9 * * *', timeZone: 'UTC', nextAt: 0, text: 'Report' } },
    'session  saves the schedule daily (0 9 * * *, UTC, next 1970-01-01T00:00:00.000Z): "Report"',
  ],
  [
    'schedule.fired',
    { scheduleId: 'daily', dueAt: 0 },
    'session  fires the schedule daily (due 1970-01-01T00:00:00.000Z)',
  ],
  ['schedule.deleted', { scheduleId: 'daily' }, 'session  deletes the schedule daily'],
  ['session.linked', { parent: { taskId: 'p' } }, 'session  starts as the child session of task p'],
  [
    'task.started',
    { ...run, taskId: 't', name: 'delegate', input: { agent: 'writer' } },
    'run 1    starts task t for delegate (agent writer)',
  ],
  ['relay.completed', { relaySeq: 45 }, 'session  has passed event 45 on to its task'],
  ['task.running', { taskId: 't', expiresAt: 0 }, 'session  has task t on a worker (until 1970-01-01T00:00:00.000Z)'],
  ['task.progressed', { taskId: 't', text: 'Half' }, 'task     t reports progress: "Half"'],
  ['task.steered', { taskId: 't', text: 'Shorter' }, 'session  steers task t: "Shorter"'],
  ['task.ended', { taskId: 't', outcome: 'ok' }, 'session  has task t end as ok'],
  [
    'transcription.delayed',
    { messageId: 'b', until: 0, attemptCount: 1 },
    '#2       waits, because transcription is unavailable (attempt 1)',
  ],
  ['message.transcribed', { messageId: 'b', transcript: 'Hello' }, '#2       is transcribed: "Hello"'],
  ['failures.dismissed', { messageIds: ['a'], deliverySeqs: [26] }, 'session  dismisses 2 failures'],
];

const createLog = (events) => events.map(([type, fields], index) => ({ type, seq: index + 1, at: 0, ...fields }));

it('formats every event type', () => {
  expect(new Set(EVENT_CASES.map(([type]) => type))).toEqual(new Set(Object.keys(EVENT_SCHEMAS)));
  expect([...formatTimeline(createLog(EVENT_CASES))]).toEqual([
    '1970-01-01 (UTC)',
    ...EVENT_CASES.map(([, , line], index) => `  ${String(index + 1).padStart(2)}  00:00:00.000  ${line}`),
    '= 1 run for 2 messages: 1 cancelled, 1 open',
  ]);
});

it('prints each new date, and the name of an unknown event type', () => {
  expect([...formatTimeline(createLog([['history.cleared'], ['session.merged', { at: 86_400_000 }]]))]).toEqual([
    '1970-01-01 (UTC)',
    '  1  00:00:00.000  session  starts an empty history',
    '1970-01-02 (UTC)',
    '  2  00:00:00.000  session  session.merged',
    '= 0 runs for 0 messages',
  ]);
});

it('escapes control characters, and truncates quotes unless full is set', () => {
  const text = '\x1b[2J"\n\x9b\u202e';
  const log = createLog([
    ['message.received', { messageId: text, sender: { name: text }, text: text + 'x'.repeat(200) }],
  ]);
  const linePrefix = String.raw`  1  00:00:00.000  #1       arrives from �[2J" �� (id �[2J" ��): "\u001b[2J\"\n\u009b\u202e`;

  expect([...formatTimeline(log)][1]).toBe(`${linePrefix}${'x'.repeat(112)}…"`);
  expect([...formatTimeline(log, { full: true })][1]).toBe(`${linePrefix}${'x'.repeat(200)}"`);
});
