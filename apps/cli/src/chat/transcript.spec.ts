import { Transcript } from './transcript.js';

const runStarted = { type: 'run.started', messageIds: [] };
const WAITS = 'waits for a run that can take it';

test.each([
  ['can take it', [runStarted], 'will join the run after its current step'],
  ['has another route', [{ ...runStarted, route: { chat: 'other' } }], WAITS],
  ['is a task', [{ ...runStarted, task: { name: 'compact' } }], WAITS],
  ['is aborting', [runStarted, { type: 'run.aborting', reason: 'stop' }], WAITS],
  ['has ended', [runStarted, { type: 'run.ended' }], WAITS],
  ['started before the chat', [], WAITS],
])('describes a steer message when the run %s', (_, events, expected) => {
  const transcript = new Transcript(() => true, false);
  for (const event of events) transcript.applyEvent(event);
  expect(transcript.applyEvent({ type: 'message.received', messageId: 'b', text: 'B', mode: 'steer' })).toEqual([
    '#1 you: B',
    `  - #1 ${expected}`,
  ]);
});

test('prints a message that was scheduled before the chat started when it is due', () => {
  const event = { type: 'message.due', message: { id: 'a', text: 'A', sender: { name: 'event' } } };
  expect(new Transcript(() => false, false).applyEvent(event)).toEqual(['#1 [event]: A', '  - #1 is due']);
});

test('prints no line for a boundary that takes only context, or for the result of a call that starts a task', () => {
  const transcript = new Transcript(() => true, false);
  const events = [
    { type: 'messages.steered', messageIds: [], contextIds: ['a'] },
    { type: 'task.started', taskId: 't', callId: 'c', name: 'build' },
    { type: 'tool.finished', callId: 'c', name: 'build', result: { outcome: 'ok' } },
  ];
  expect(events.flatMap((event) => transcript.applyEvent(event))).toEqual([
    '  - task t (build) runs in the background',
  ]);
});
