import * as fc from 'fast-check';
import { DEFAULT_SETTINGS } from '../messages/settings.js';
import { createRunningSession, POLICY, Simulation, summarizeEvents } from '../testing/simulation.js';
import { StaleRewindPlanError } from './receive-replacement.js';

const ALICE = { sender: { id: 'alice' } };
const BOB = { sender: { id: 'bob' } };
const WITHOUT_NEW = { role: { commands: ['stop'] } };

const EVENT_POLICY = { getDefaults: () => DEFAULT_SETTINGS, getRoleTools: () => undefined, hasWorkspace: () => false };

function answerNext(session, reply) {
  session.now += 60_000;
  session.claimRun();
  session.sendReply(reply);
}

function createConversation(...texts) {
  const session = new Simulation();
  for (const text of texts) {
    session.postMessage(text);
    answerNext(session, `re ${text}`);
  }
  return session;
}

const getPageTexts = (session, query) => session.getMessagePage(query).messages.map(({ text }) => text);
const compactHistory = (session, summary) =>
  session.applyStep({ type: 'compact', summary, kept: session.transcript.entries.slice(-1) });

test('replaces the history from the message on, and only appends to the log', () => {
  const session = createConversation('A', 'B', 'C');
  const log = [...session.log];

  expect(summarizeEvents(session.rewindHistory('B', 'B2'))).toEqual(['history.rewound B B', 'message.received B2']);
  answerNext(session, 're B2');

  expect(session.history).toEqual(['A', 're A', 'B2', 're B2']);
  expect(getPageTexts(session)).toEqual(session.history);
  expect(session.log.slice(0, log.length)).toEqual(log);
});

test('does not fold the events before the replaced message again', () => {
  const session = createConversation('A', 'B', 'C');
  const { transcript } = session;
  const { seq } = session.log.find(({ messageId }) => messageId === 'C');
  session.rewindHistory('C', 'C2');

  const copy = transcript.createRewoundCopy(0, session.state.rewinds);

  expect(copy.seq).toBe(seq - 1);
  expect(copy.entries).toEqual(transcript.entries.slice(0, 4));
});

test('keeps the turns before a steered message, and nothing that the aborted run logs later', () => {
  const session = createRunningSession();
  session.requestToolCalls('c1');
  session.postMessage('B');
  session.finishTool('c1');
  session.completeTurn();
  session.requestToolCalls('c2');
  session.applyStep({ type: 'startTool', callId: 'c2' });

  session.rewindHistory('B', 'B2');
  session.finishTool('c2');
  session.applyStep({ type: 'release' });
  answerNext(session, 'done');

  expect(session.history).toEqual(['A', '', 'c1: ok', 'B2', 'done']);
});

test('keeps no partial text of the run that it aborts', () => {
  const session = createRunningSession();
  session.rewindHistory('A', 'A2');
  session.applyStep({ type: 'release', partialText: 'Half' });

  expect(getPageTexts(session)).toEqual(['A2']);
});

test('keeps the reply that came between a followup and its run, and the messages collected before it', () => {
  const session = createRunningSession();
  for (const text of ['B', 'C', 'D']) session.postMessage(text, { mode: 'collect' });
  session.sendReply('re A');
  answerNext(session, 're BCD');

  session.rewindHistory('C', 'C2');
  answerNext(session, 're BC2');

  expect(session.history).toEqual(['A', 're A', 'B', 'C2', 're BC2']);
  expect(getPageTexts(session)).toEqual(['A', 'B', 're A', 'C2', 're BC2']);
});

test('leaves the run alone if the message has not reached it', () => {
  const session = createRunningSession();
  session.requestToolCalls('c1');
  for (const text of ['B', 'C']) session.postMessage(text);

  session.rewindHistory('B', 'B2');
  session.finishTool('c1');
  session.completeTurn();
  session.sendReply('done');

  expect(session.history).toEqual(['A', '', 'c1: ok', 'B2', 'done']);
  expect(getPageTexts(session)).toEqual(['A', 'B2', 'done']);
});

test('undoes the compactions after the message, and keeps those before it', () => {
  const session = createConversation('A');
  for (const text of ['B', 'C', 'D']) {
    session.postMessage(text);
    session.claimRun();
    compactHistory(session, `before ${text}`);
    session.sendReply(`re ${text}`);
  }

  session.rewindHistory('C', 'C2');
  expect(session.history).toEqual([expect.stringMatching(/before B$/), 'B', 're B']);
  answerNext(session, 're C2');
  session.rewindHistory('B', 'B2');
  expect(session.history).toEqual(['A', 're A']);
});

test.each([
  ['a command', ['/status'], '/status', /is a command/],
  ['a message before /new', ['/new'], 'A', /\/new has cleared/],
])('refuses %s', (_name, texts, messageId, cause) => {
  const session = createConversation('A');
  for (const text of texts) session.postMessage(text);
  expect(() => session.rewindHistory(messageId, 'X')).toThrow(cause);
});

test('refuses a message that a full queue has summarized', () => {
  const session = createRunningSession();
  for (const text of ['B', 'C'])
    session.postMessage(text, {}, { defaults: { ...DEFAULT_SETTINGS, cap: 1, drop: 'summarize' } });
  expect(() => session.rewindHistory('B', 'X')).toThrow(/into a summary/);
});

test.each(['waits', 'was answered'])(
  "repeats an earlier task's result that %s, once however often it is rewound",
  (status) => {
    const session = createRunningSession();
    session.requestToolCalls('c1');
    session.applyStep({
      type: 'executeSessionCall',
      callId: 'c1',
      action: { type: 'startTask', taskId: 't1', timeoutMs: 1e9 },
    });
    session.completeTurn();
    session.sendReply('Started');
    session.postMessage('B');
    session.claimRun();
    const report = { taskId: 't1', type: 'result', result: { outcome: 'ok', text: 'built' } };
    session.applyCommand({ type: 'reportTask', report, policy: EVENT_POLICY });
    if (status === 'was answered') for (const reply of ['re B', 're result']) session.sendReply(reply);

    for (const [messageId, text] of [
      ['B', 'B2'],
      ['B2', 'B3'],
    ]) {
      session.rewindHistory(messageId, text);
      if (session.state.run) session.applyStep({ type: 'release' });
      answerNext(session, 'done');
      expect(session.history.slice(3)).toEqual(['Started', expect.stringMatching(/\nbuilt$/), text, 'done']);
    }
  },
);

test('shows a scheduled message where it was due, as the history does', () => {
  const session = new Simulation();
  const answerScheduled = () => {
    session.now += 1_000_000;
    session.applyCommand({ type: 'fireTimers', policy: EVENT_POLICY });
    answerNext(session, 're scheduled');
  };
  session.postMessage('S1', { scheduledAt: session.now + 500_000 });
  session.postMessage('A');
  answerNext(session, 're A');
  answerScheduled();
  session.postMessage('S2', { scheduledAt: session.now + 500_000 });

  session.rewindHistory('A', 'A2');
  answerNext(session, 're A2');
  answerScheduled();

  expect(session.history).toEqual(['A2', 're A2', 'S2', 're scheduled']);
  expect(getPageTexts(session)).toEqual(session.history);
});

test('replaces the reply to a message that an event superseded', () => {
  const session = new Simulation();
  session.postMessage('A');
  session.postMessage('event', { kind: 'event', mode: 'interrupt' });
  answerNext(session, 're A');

  session.rewindHistory('A', 'A2');

  expect(session.history).toEqual(['event']);
});

test.each(['before', 'after'])(
  'a stop %s the aborted run ends closes the request that stays in the history',
  (order) => {
    const session = createRunningSession();
    session.requestToolCalls('c1');
    session.postMessage('B');
    session.finishTool('c1');
    session.completeTurn();
    session.rewindHistory('B', 'B2');

    const steps = [() => session.applyCommand({ type: 'stop' }), () => session.applyStep({ type: 'release' })];
    for (const runStep of order === 'before' ? steps : steps.toReversed()) runStep();

    expect(session.history).toEqual(['A', '', 'c1: ok', expect.stringMatching(/was stopped/)]);
  },
);

test('resolves the failures that it replaces, which can no longer be retried', () => {
  const session = new Simulation();
  for (const text of ['A', 'B']) {
    session.postMessage(text);
    session.claimRun();
    session.applyStep({ type: 'terminate', failure: 'Down' });
  }

  session.rewindHistory('A', 'A2');

  expect(session.state.failures).toBeUndefined();
  for (const id of ['A', 'B']) {
    const failed = session.log.find((event) => event.messageId === id);
    expect(() => session.applyCommand({ type: 'retry', retries: [{ failed, policy: POLICY }] })).toThrow(
      /rewind has replaced/,
    );
  }
});

test('refuses a message that was replaced', () => {
  const session = createConversation('A', 'B');
  session.rewindHistory('A', 'A2');
  for (const id of ['A', 'B']) expect(() => session.rewindHistory(id, 'X')).toThrow(/earlier rewind/);
});

test.each([true, false])('refuses a plan from before a message with wake: %s', (wakes) => {
  const session = createConversation('A');
  const rewind = session.planRewind('A');
  session.postMessage('B', { ...BOB, wake: wakes ? undefined : false });
  if (wakes) answerNext(session, 're B');

  expect(() => session.postMessage('A2', { rewind })).toThrow(StaleRewindPlanError);
});

describe('without the right to /new', () => {
  function createAliceSession() {
    const session = new Simulation();
    session.postMessage('earlier', BOB);
    answerNext(session, 're earlier');
    session.postMessage('A', ALICE);
    answerNext(session, 're A');
    return session;
  }

  test("passes the sender's own messages, events and commands", () => {
    const session = createAliceSession();
    session.postMessage('/status', BOB);
    session.postMessage('event', { kind: 'event' });
    answerNext(session, 're event');
    session.postMessage('waiting event', { kind: 'event' });

    session.rewindHistory('A', 'A2', ALICE, WITHOUT_NEW);

    expect(session.history).toEqual(['earlier', 're earlier']);
  });

  test.each([
    ['is answered', (session) => (session.postMessage('B', BOB), answerNext(session, 're B'))],
    ['waits', (session) => session.postMessage('B', BOB)],
    ['is context', (session) => session.postMessage('B', { ...BOB, wake: false })],
    [
      "is an operator's reply",
      (session) => {
        session.applyCommand({ type: 'pause' });
        session.applyCommand({ type: 'reply', reply: { text: 'Hello' } });
      },
    ],
  ])("cannot pass another's message that %s", (_name, addMessage) => {
    const session = createAliceSession();
    addMessage(session);

    expect(() => session.rewindHistory('A', 'A2', ALICE, WITHOUT_NEW)).toThrow(/right to \/new/);
    session.rewindHistory('A', 'A2', ALICE);
    expect(getPageTexts(session)).toEqual(['earlier', 're earlier', 'A2']);
  });

  test('cannot replace a reply that also answered another sender', () => {
    const session = createRunningSession(BOB);
    session.requestToolCalls('c1');
    session.postMessage('B', ALICE);
    session.finishTool('c1');
    session.completeTurn();
    session.sendReply('re A and B');

    expect(() => session.rewindHistory('B', 'B2', ALICE, WITHOUT_NEW)).toThrow(/right to \/new/);
  });

  test("cannot pass another's message that arrived earlier and was answered later", () => {
    const session = createRunningSession(ALICE);
    session.postMessage('B', { ...BOB, mode: 'followup' });
    session.postMessage('C', ALICE);
    session.sendReply('re A');
    session.sendReply('re C');
    answerNext(session, 're B');

    expect(() => session.rewindHistory('C', 'C2', ALICE, WITHOUT_NEW)).toThrow(/right to \/new/);
  });
});

test('after any rewinds and compactions, the history and the pages are those of the messages that remain', async () => {
  const step = fc.record({ rewindIndex: fc.option(fc.nat(), { freq: 2 }), compacts: fc.boolean() });
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 25 }), fc.integer({ min: 1, max: 6 }), (steps, limit) => {
      const session = new Simulation();
      let exchanges = [];
      for (const [index, { rewindIndex, compacts }] of steps.entries()) {
        const text = `m${index}`;
        const keptCount = rewindIndex === null ? exchanges.length : rewindIndex % (exchanges.length + 1);
        if (keptCount < exchanges.length) session.rewindHistory(exchanges[keptCount].text, text);
        else session.postMessage(text);
        exchanges = exchanges.slice(0, keptCount);
        session.claimRun();
        expect(session.history).toEqual([...(exchanges.at(-1)?.history ?? []), text]);
        if (compacts) compactHistory(session, text);
        session.sendReply(`re ${text}`);
        exchanges.push({ text, history: session.history });
      }

      const pagedTexts = [];
      for (let before = Infinity; before;) {
        const page = session.getMessagePage({ before, limit });
        pagedTexts.unshift(...page.messages.map(({ text }) => text));
        ({ before } = page);
      }
      expect(pagedTexts).toEqual(exchanges.flatMap(({ text }) => [text, `re ${text}`]));
    }),
    { seed: 20_270_107, numRuns: 150 },
  );
});
