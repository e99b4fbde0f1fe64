import { describeMessages } from '../../../test/support/ui-chat.ts';
import { convertPage } from './history.js';
import { createRewindId, createStopId } from './message-ids.js';
import { createReply } from './parts.js';

const createUser = (seq, id, fields) => ({ role: 'user', seq, id, text: id, status: 'answered', ...fields });
const createAnswer = (seq, text) => ({ role: 'assistant', seq, text, runId: 'run' });
const notice = { text: 'Stopped.' };

test.each([
  [
    'a waiting message follows a reply whose own message is on an older page',
    [createUser(3, 'B', { startedSeq: 6 }), createAnswer(4, 'a'), createAnswer(7, 'b')],
    ['agent: a', 'user: B', 'agent: b'],
  ],
  [
    "a notice that a run's messages share is shown once",
    [createUser(1, 'A', { startedSeq: 2, notice }), createUser(3, 'B', { steeredSeq: 4, notice })],
    ['user: A', 'user: B', 'agent+: (Stopped.)'],
  ],
  [
    'each run keeps its own notice',
    [createUser(1, 'A', { startedSeq: 2, notice }), createUser(5, 'B', { startedSeq: 6, notice })],
    ['user: A', 'agent: (Stopped.)', 'user: B', 'agent: (Stopped.)'],
  ],
  [
    "events and the Stop button's command are hidden",
    [
      createUser(1, createStopId(), { notice }),
      createUser(2, 'E', { kind: 'event', startedSeq: 3 }),
      createAnswer(4, 'e'),
    ],
    ['agent: e'],
  ],
])('%s', (_, messages, expectedLines) => {
  expect(describeMessages(convertPage({ messages }))).toEqual(expectedLines);
});

test("the active run's replies replace the page's, and a queued message comes last", () => {
  const messages = [
    createUser(1, 'A', { startedSeq: 2 }),
    createUser(3, 'B', { status: 'queued' }),
    createAnswer(4, 'stored'),
  ];
  const activeReply = { ...createReply('A:reply', 2), parts: [{ type: 'text', text: 'active' }] };

  expect(describeMessages(convertPage({ messages, runSeq: 2 }, [activeReply]))).toEqual([
    'user: A',
    'agent: active',
    'user: B',
  ]);
});

test('an edited message keeps its id', () => {
  expect(convertPage({ messages: [createUser(1, createRewindId('A'))] })[0].id).toBe('A');
});
