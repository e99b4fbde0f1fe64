import { describeMessages } from '../../../test/support/ui-chat.ts';
import { Conversation, convertDueEvent } from './conversation.js';

const runId = 'run';
const receive = (messageId, fields) => ({
  type: 'message.received',
  messageId,
  text: messageId,
  mode: 'steer',
  ...fields,
});
const createDelta = (text, offset = 0, attempt = 1) => ({ type: 'delta', runId, attempt, offset, text });
const createAnswer = (text, ...callIds) => ({
  type: 'assistant.message',
  runId,
  text,
  toolCalls: callIds.map((id) => ({ id, name: 'work' })),
});
const finishTool = (callId, outcome = 'ok') => ({ type: 'tool.finished', runId, callId, result: { outcome } });
const START = [receive('A'), { type: 'run.started', runId, messageIds: ['A'] }];

/** The nth item has the `seq` n. */
function foldItems(items) {
  const conversation = new Conversation(0);
  conversation.shownIds.add('A').add('B');
  for (const [index, item] of items.entries()) conversation.applyItem(convertDueEvent({ seq: index + 1, ...item }));
  const replies = conversation.takeChangedReplies();
  return { conversation, replies, lines: describeMessages(replies) };
}

test.each([
  ['appends deltas', [createDelta('a'), createDelta('b', 1)], 'agent: ab…'],
  ['replaces the text when a new stream repeats it', [createDelta('a'), createDelta('ab')], 'agent: ab…'],
  ['replaces the text of an earlier attempt', [createDelta('abc'), createDelta('x', 0, 2)], 'agent: x…'],
  ['prefers the stored text', [createDelta('a'), createAnswer('b')], 'agent: b'],
  ['hides a silent reply', [createDelta('NO_'), createAnswer('NO_REPLY')], 'agent:'],
  ['ignores the output of another run', [{ ...createDelta('a'), runId: 'other' }], 'agent:'],
  ['ignores a repeated event', [createAnswer('a'), { ...createAnswer('a'), seq: 3 }], 'agent: a'],
  ['does not split at context', [{ type: 'messages.steered', runId, messageIds: [] }, createAnswer('a')], 'agent: a'],
  ['drops the text of a failed run', [createDelta('a'), { type: 'run.ended', runId, outcome: 'failed' }], 'agent:'],
  [
    'keeps the text of an aborted run',
    [createDelta('a'), { type: 'run.ended', runId, outcome: 'aborted' }],
    'agent: a',
  ],
  [
    'puts partial text that it did not see before the notice',
    [
      { type: 'message.settled', messageId: 'A', status: 'cancelled', notice: 'Stopped.' },
      { type: 'run.ended', runId, outcome: 'aborted', partialText: 'a' },
    ],
    'agent: a | (Stopped.)',
  ],
  [
    'keeps calls with the same id apart',
    [createAnswer('', 'call'), finishTool('call'), createAnswer('', 'call'), finishTool('call', 'unknown')],
    'agent: tool-work output-available | tool-work output-error',
  ],
])('%s', (_, items, expectedLine) => {
  expect(foldItems([...START, ...items]).lines).toEqual([expectedLine]);
});

test('a result that follows a steering message updates the earlier reply', () => {
  const steering = [receive('B'), { type: 'messages.steered', runId, messageIds: ['B'] }];
  const { conversation } = foldItems([...START, createAnswer('', 'call'), ...steering]);

  conversation.applyItem({ ...finishTool('call'), seq: 6 });

  expect(describeMessages(conversation.takeChangedReplies())).toEqual(['agent: tool-work output-available']);
});

test('arguments that are not JSON are the input as text', () => {
  const toolCalls = [{ id: 'call', name: 'work', arguments: '{"q":' }];

  expect(foldItems([...START, { ...createAnswer(''), toolCalls }]).replies[0].parts[0].input).toBe('{"q":');
});

test.each([
  ['approved', 'output-available'],
  ['expired', 'output-denied'],
  ['cancelled', 'output-error'],
])("a task's request has its own message, which is complete once it is %s", (decision, state) => {
  const { conversation, lines } = foldItems([{ type: 'approval.requested', taskId: 't', callId: 'c', name: 'work' }]);
  expect([lines, conversation.isFinished]).toEqual([['agent: tool-work approval-requested'], false]);

  conversation.applyItem({ type: 'approval.decided', seq: 2, request: 1, decision });

  expect(describeMessages(conversation.takeChangedReplies())).toEqual([`agent: tool-work ${state}`]);
  expect(conversation.isFinished).toBe(true);
});

test.each([
  ['a waiting message', [receive('A')], true],
  ['a scheduled message', [receive('A', { scheduledAt: 1 })], false],
  ['a scheduled message that is due', [{ type: 'message.due', message: { id: 'A', text: 'A', scheduledAt: 1 } }], true],
  ['a run', START, true],
  [
    'a run that waits for approval',
    [...START, createAnswer('', 'c'), { type: 'approval.requested', runId, callId: 'c' }],
    false,
  ],
])('isBusy with %s', (_, items, isBusy) => {
  expect(foldItems(items).conversation.isBusy).toBe(isBusy);
});

test('a rewind discards the reply and the rest of its run', () => {
  const { lines, conversation } = foldItems([
    ...START,
    createDelta('a'),
    { type: 'history.rewound', messageId: 'A', fromSeq: 2, messageIds: ['A'] },
    { type: 'message.settled', messageId: 'A', status: 'cancelled', notice: 'Stopped.' },
    { type: 'run.ended', runId, outcome: 'aborted', partialText: 'a' },
  ]);

  expect([lines, conversation.isBusy]).toEqual([[], false]);
});

test("a task's result that a rewind repeats is not shown, and does not keep the chat busy", () => {
  const { lines, conversation } = foldItems([
    ...START,
    { type: 'session.stopped' },
    { type: 'history.rewound', messageId: 'A', fromSeq: 2, messageIds: ['A'] },
    receive('result', { kind: 'event', wake: false }),
    { type: 'message.settled', messageId: 'result', status: 'recorded' },
    receive('B', { mode: 'interrupt', replaces: 'A' }),
    { type: 'run.ended', runId, outcome: 'aborted' },
    { type: 'run.started', runId: 'next', messageIds: ['B'], contextIds: ['result'] },
    { ...createAnswer('b'), runId: 'next' },
    { type: 'run.ended', runId: 'next', outcome: 'completed' },
  ]);

  expect([lines, conversation.isBusy]).toEqual([['agent: b'], false]);
});

test('a rewind of a waiting message leaves the run alone', () => {
  const { lines } = foldItems([
    ...START,
    receive('B'),
    { type: 'message.settled', messageId: 'B', status: 'cancelled', notice: 'Withdrawn.' },
    { type: 'history.rewound', messageId: 'B', fromSeq: 5, messageIds: ['B'] },
    createDelta('a'),
  ]);

  expect(lines).toEqual(['agent: a…']);
});
