import { computeChecksum, createHistoryEntry, SessionRecord } from '../records.ts';
import { checkSession } from './index.ts';

const runId = 'r';
const route = { chat: 'a' };
const sender = { id: 'one' };
const call = { runId, callId: 'c', name: 'step' };
const createPayload = (id) => ({ id, text: id, mode: 'steer', sender, route });
const createReceivedEvent = (id) => ({
  type: 'message.received',
  messageId: id,
  text: id,
  mode: 'steer',
  sender,
  route,
});
const createAnsweredEvent = (messageId) => ({ type: 'message.settled', messageId, status: 'answered' });

/** A starts a run, which calls an approved tool; B is steered into the run; the history is compacted. */
function createValidSession() {
  const events = [
    createReceivedEvent('A'),
    createReceivedEvent('B'),
    { type: 'run.started', runId, messageIds: ['A'], route },
    { type: 'assistant.message', runId, text: 'first', toolCalls: [{ id: 'c' }] },
    { type: 'approval.requested', ...call },
    { type: 'approval.decided', ...call, decision: 'approved' },
    { type: 'tool.started', ...call },
    { type: 'tool.finished', ...call, result: { outcome: 'ok', text: 'result of c' } },
    { type: 'messages.steered', runId, messageIds: ['B'] },
    { type: 'history.compacted', runId, summary: 'summary', kept: [{ role: 'user', text: 'B' }] },
    { type: 'assistant.message', runId, text: 'second', toolCalls: [] },
    createAnsweredEvent('A'),
    createAnsweredEvent('B'),
    { type: 'run.ended', runId, outcome: 'completed' },
  ];
  const log = events.map((event, index) => ({ seq: index + 1, at: 0, ...event }));
  const record = new SessionRecord('chat-1');
  record.sent.push(
    { post: createPayload('A'), acknowledgedSeqs: [1] },
    { post: createPayload('B'), acknowledgedSeqs: [2, 2] },
  );
  record.addPrompt('first', [createHistoryEntry('user', 'A')]);
  record.addPrompt('second', [createHistoryEntry('user', 'summary'), createHistoryEntry('user', 'B')]);
  const summaries = new Map([['summary', 'A, first, result of c']]);
  record.decisions.set('c', { approve: true, confirmed: true });
  record.executions.push({ callId: 'c', name: 'step', pid: 1, at: 0 });
  return { record, log, summaries };
}

test.each([
  ['nothing is wrong', () => {}, []],
  [
    'a message is missing',
    ({ record }) => record.sent.push({ post: createPayload('C'), acknowledgedSeqs: [15] }),
    ['lost'],
  ],
  ['an edit is missing', ({ record }) => (record.sent[1].edit = { text: 'b', confirmed: true }), ['lost']],
  ['a compaction skips an entry', ({ summaries }) => summaries.set('summary', 'A, first'), ['lost']],
  ['a duplicate gets a new seq', ({ record }) => record.sent[0].acknowledgedSeqs.push(2), ['twice']],
  ['the log reorders received messages', ({ record }) => record.sent.reverse(), ['out of order']],
  [
    'a run takes the later message first',
    ({ log }) => ([log[2].messageIds, log[8].messageIds] = [['B'], ['A']]),
    ['out of order', 'overlapping runs', 'lost', 'invalid history'],
  ],
  [
    'a response is based on a stale history',
    ({ record }) => record.prompts.set('second', record.prompts.get('first')),
    ['overlapping runs'],
  ],
  [
    'a prompt matches no state of the log',
    ({ record }) => record.addPrompt('third', [createHistoryEntry('user', 'C')]),
    ['invalid history'],
  ],
  ['a tool ran twice', ({ record }) => record.executions.push(record.executions[0]), ['tool misrun']],
  ['a tool ran without approval', ({ record }) => record.decisions.clear(), ['tool misrun']],
  ['a result has no execution', ({ record }) => record.executions.pop(), ['tool misrun']],
  ['a run never ends', ({ log }) => log.pop(), ['stuck']],
  ['a run stalls for two minutes', ({ log }) => (log[10].at = 120_000), ['stuck']],
  [
    'a delivery is completed after a minute',
    ({ record, log }) => {
      log.push(
        { seq: 15, at: 0, type: 'delivery.queued', text: 'x' },
        { seq: 16, at: 60_000, type: 'delivery.completed' },
      );
      record.deliveries.push({ id: 'd', seq: 15, text: 'x' });
    },
    ['stuck'],
  ],
  ['a run has another route', ({ log }) => (log[2].route = { chat: 'b' }), ['wrong route']],
  [
    'a message is cancelled without a cause',
    ({ log }) => Object.assign(log[11], { status: 'cancelled', notice: 'x' }),
    ['wrong status'],
  ],
  [
    'a reader missed an event',
    ({ record, log }) => (record.streamedChecksums = log.slice(1).map(computeChecksum)),
    ['stream differs'],
  ],
])('the checker, when %s', (_, mutate, expected) => {
  const { record, log, summaries } = createValidSession();
  mutate({ record, log, summaries });

  expect([...new Set([...checkSession(record, log, summaries)].map(([kind]) => kind))]).toEqual(expected);
});
