import { createHistoryEntry, OMISSION_TEXT, REFUSED_TEXT, SessionRecord } from '../records.ts';
import { checkHistory } from './history.ts';

const user = (text) => createHistoryEntry('user', text);
const assistant = (text) => createHistoryEntry('assistant', text);
const tool = (text) => createHistoryEntry('tool', text);
const createReceivedEvent = (messageId, text = messageId) => ({ type: 'message.received', messageId, text });

function findViolationKinds(kind, log, prompts) {
  const record = new SessionRecord('chat-1', kind);
  for (const [responseText, entries] of Object.entries(prompts)) record.addPrompt(responseText, entries);
  return [...checkHistory(record, log, new Map())].map(([violationKind]) => violationKind);
}

describe('a history with refused content', () => {
  const createLog = (omittedIndexes) => [
    createReceivedEvent('A'),
    createReceivedEvent('B', REFUSED_TEXT),
    { type: 'run.started', messageIds: ['A', 'B'] },
    { type: 'history.repaired', omittedIndexes },
    { type: 'assistant.message', text: 'first' },
  ];
  const repaired = [user('A'), user(OMISSION_TEXT)];
  const allOmitted = [user(OMISSION_TEXT), user(OMISSION_TEXT)];

  test.each([
    ['a trial omits more than the repair', [1], { trial: allOmitted, first: repaired }, []],
    ['the repair omits an accepted entry', [0, 1], { first: allOmitted }, ['lost']],
    ["another trial's response is stored", [1], { first: allOmitted }, ['overlapping runs']],
    ['a trial lacks an entry', [1], { trial: [user('A')], first: repaired }, ['invalid history']],
  ])('when %s', (_, omittedIndexes, prompts, expected) => {
    expect(findViolationKinds('plain', createLog(omittedIndexes), prompts)).toEqual(expected);
  });

  test("may omit a full queue's summary that quotes the refused text before its last line", () => {
    const summary = `The queue was full:\n{"from":"one","text":"${REFUSED_TEXT}"}\n{"from":"one","text":"B"}`;
    const log = [
      createReceivedEvent('A'),
      { type: 'run.started', messageIds: ['A'], summary },
      { type: 'history.repaired', omittedIndexes: [0] },
    ];
    expect(findViolationKinds('plain', log, {})).toEqual([]);
  });
});

describe('a prompt whose response is not stored', () => {
  const uninterruptedLog = [
    ...['A', 'B', 'C', 'D'].map((id) => createReceivedEvent(id)),
    { type: 'run.started', messageIds: ['A'] },
    { type: 'assistant.message', text: 'first' },
    { type: 'tool.finished', result: { text: 'result' } },
    { type: 'steering.offered', messageIds: ['B', 'C'] },
  ];
  const log = [...uninterruptedLog, { type: 'run.resumed', cause: 'crash' }];
  const callEntries = [user('A'), assistant('first')];
  const history = [...callEntries, tool('result')];
  const prompts = { first: [user('A')], second: history };

  test.each([
    ['offered messages', [...history, user('B'), user('C')], []],
    ['an unstored response to the history', [...history, assistant('second'), user('B')], []],
    ['a cancelled call', [...callEntries, tool('dynamic tool request failed')], []],
    ['a message that was not offered', [...history, user('D')], ['invalid history']],
    ['offered messages in another order', [...history, user('C'), user('B')], ['invalid history']],
    ['an offered message twice', [...history, user('B'), user('B')], ['invalid history']],
    ['a response to another history', [...history, assistant('first'), user('B')], ['invalid history']],
    ['another result', [...callEntries, tool('other')], ['invalid history']],
    ['only the end of the history', [user('B')], ['invalid history']],
  ])('of an interrupted Codex turn, with %s', (_, prompt, expected) => {
    expect(findViolationKinds('codex', log, { ...prompts, unstored: prompt })).toEqual(expected);
  });

  test.each([
    ['on another runtime', 'plain', log],
    ['in an uninterrupted Codex turn', 'codex', uninterruptedLog],
  ])('may not have an offered message %s', (_, kind, events) => {
    const unstored = [...history, user('B')];
    expect(findViolationKinds(kind, events, { ...prompts, unstored })).toEqual(['invalid history']);
  });
});

describe('a history with a recorded message', () => {
  const log = [
    createReceivedEvent('A'),
    { type: 'message.settled', messageId: 'A', status: 'recorded' },
    createReceivedEvent('B'),
    { type: 'run.started', messageIds: ['B'] },
    { type: 'assistant.message', text: 'first' },
  ];

  test.each([
    ['has it', [user('A'), user('B')], []],
    ['lacks it', [user('B')], ['overlapping runs', 'invalid history']],
    ['has it last', [user('B'), user('A')], ['overlapping runs', 'invalid history']],
  ])('when the next run %s', (_, first, expected) => {
    expect(findViolationKinds('plain', log, { first })).toEqual(expected);
  });
});

test('a history has the closing entry of an interrupting event that /stop has recorded', () => {
  const log = [
    createReceivedEvent('A'),
    { type: 'message.settled', messageId: 'A', status: 'recorded', closingText: 'stopped' },
    createReceivedEvent('B'),
    { type: 'run.started', messageIds: ['B'] },
    { type: 'assistant.message', text: 'first' },
  ];

  expect(findViolationKinds('plain', log, { first: [assistant('stopped'), user('A'), user('B')] })).toEqual([]);
});
