import { findFailedRuns } from '../projections/failed-runs.js';
import { applyHistoryEdits } from '../projections/history-edits.js';
import { CLOSING_TEXTS } from '../runs/close-request.js';
import { createRunningSession, summarizeEvents, type Simulation } from '../testing/simulation.js';

const PROMPT = expect.stringMatching(/^\[I am asking again.*"at":"1970-01-01T00:16:40.000Z"/);
const TEXT_WITH_NOTE = expect.stringMatching(/^A\n\n\[I am asking again.*do not repeat/);
const ATTACHMENTS = [{ id: 'hash', mediaType: 'image/png', size: 5 }];

const failRun = (session: Simulation) =>
  session.applyStep({ type: 'terminate', failure: 'Failed.', code: 'model-auth' });

function createFailedSession(...args: Parameters<typeof createRunningSession>): Simulation {
  const session = createRunningSession(...args);
  failRun(session);
  return session;
}

it('asks for a request in the history again, without its text or files, also after a failed retry', () => {
  const session = createFailedSession({ attachments: ATTACHMENTS });

  const [first] = session.retryMessages('A');
  session.claimRun();
  failRun(session);
  const [second] = session.retryMessages(first.messageId);
  session.claimRun();

  expect([first.retryOf, second.retryOf]).toEqual(['A', first.messageId]);
  expect(session.history).toEqual(['A', CLOSING_TEXTS.failed, PROMPT, CLOSING_TEXTS.failed, PROMPT]);
  expect(session.transcript.entries.flatMap(({ attachments = [] }) => attachments)).toEqual(ATTACHMENTS);
  expect(session.state.attachmentBytes).toBe(5);
});

it('sends the text once after /new', () => {
  const session = createFailedSession();
  session.postMessage('/new');

  const [first] = session.retryMessages('A');
  session.claimRun();
  failRun(session);
  session.retryMessages(first.messageId);
  session.claimRun();

  expect(session.history).toEqual(['A', CLOSING_TEXTS.failed, PROMPT]);
});

it.each([
  [0, PROMPT],
  [2, TEXT_WITH_NOTE],
])('follows a compaction that happens while it waits, and keeps the entries from index %i', (index, expected) => {
  const session = createFailedSession();
  session.postMessage('B');
  session.claimRun();
  session.retryMessages('A');

  session.applyStep({ type: 'compact', summary: 'summary', kept: session.transcript.entries.slice(index) });
  session.sendReply();
  session.claimRun();

  expect(session.history.at(-1)).toEqual(expected);
});

it('sends the text that a repair left out', () => {
  const session = createRunningSession();
  session.applyStep({ type: 'terminate', failure: 'Failed.' });
  session.transcript.entries = applyHistoryEdits(session.transcript.entries, { omittedIndexes: [0] });

  session.retryMessages('A');
  session.claimRun();

  expect(session.history).toEqual([expect.stringContaining('left out'), CLOSING_TEXTS.failed, TEXT_WITH_NOTE]);
});

it('finds a refused message of a run that answers the others', async () => {
  const session = createRunningSession({ via: 'webhook', route: { channel: 'webhook' } });
  session.requestToolCalls('c1');
  session.postMessage('B', { route: { channel: 'webhook' } });
  session.finishTool('c1');
  session.completeTurn();
  session.applyStep({ type: 'repairHistory', repair: { omittedIndexes: [0], refusedMessageIds: ['A'] } });
  session.sendReply();

  const events = session.log.slice(0, session.state.lastFailure?.seq ?? 0).toReversed();
  expect(await Array.fromAsync(findFailedRuns(events))).toEqual([
    { runId: 'run1', failedAt: session.now, code: 'content-filter', messageIds: ['A'] },
  ]);
});

it('gives the messages that failed together one run, and identifies each', () => {
  const session = createRunningSession();
  session.requestToolCalls('c1');
  session.postMessage('B');
  session.finishTool('c1');
  session.completeTurn();
  failRun(session);

  const events = session.postMessage(
    '/retry',
    { retries: ['A', 'B'].map((id) => session.createRetry(id)) },
    { role: { commands: [] } },
  );

  expect(events.at(-1).notice).toBe('Retrying your 2 messages.');
  expect(summarizeEvents(session.claimRun())).toEqual([`run.started ${events[1].messageId},${events[2].messageId}`]);
  expect(session.history.slice(-2)).toEqual([expect.stringContaining('number 1'), expect.stringContaining('number 2')]);
});

it("has the sender's current grant", () => {
  const session = createFailedSession();

  session.applyCommand({ type: 'retry', retries: [session.createRetry('A', { role: { tools: ['search'] } })] });

  expect(session.claimRun()[0].tools).toEqual(['search']);
});

it('is rejected by a full queue, and evicts nothing', () => {
  const session = createFailedSession();
  session.applyCommand({ type: 'pause' });
  session.postMessage('/queue cap:1 drop:old');
  session.postMessage('B');

  expect(() => session.retryMessages('A')).toThrow('queue is full');
});

it("delivers a failure's code", () => {
  const session = createFailedSession({ via: 'webhook', route: { channel: 'webhook' } });

  expect(session.state.outbox.pending).toMatchObject([{ kind: 'notice', code: 'model-auth' }]);
});
