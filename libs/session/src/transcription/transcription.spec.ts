import type { SessionEvent } from '../events.js';
import { MODES } from '../messages/message.js';
import { NOTICES } from '../messages/notices.js';
import type { InboundMessage } from '../messages/receive-message.js';
import { findFailedRuns } from '../projections/failed-runs.js';
import { applyMessageEvents, createQueuedMessage } from '../projections/message-view.js';
import { CLOSING_TEXTS } from '../runs/close-request.js';
import { getWorkDueTime } from '../runs/suspension.js';
import { hasOpenWork } from '../state.js';
import { createRunningSession, POLICY, Simulation, summarizeEvents } from '../testing/simulation.js';
import { PLACEHOLDER_TEXT } from './speech.js';
import { getNextTranscription, getTranscriptionDueTime, type TranscriptionResult } from './transcription.js';

const AUDIO = { id: 'a', mediaType: 'audio/ogg', size: 1 };
const CHAT = { via: 'telegram', route: { channel: 'telegram', chat: '1' } };
const UNAVAILABLE: TranscriptionResult = { outcome: 'unavailable', timeoutMs: 60_000 };
const FAILED: TranscriptionResult = { outcome: 'failed', reason: 'Refused.' };

const postVoiceNote = (session: Simulation, id = 'V', message: Partial<InboundMessage> = {}): SessionEvent[] =>
  session.postMessage(PLACEHOLDER_TEXT, { id, attachments: [AUDIO], ...message }, { transcribesAudio: true });

const reportResult = (
  session: Simulation,
  result: TranscriptionResult | string,
  message = getNextTranscription(session.state)!,
): SessionEvent[] =>
  session.applyCommand({
    type: 'reportTranscription',
    report: { message, result: typeof result === 'string' ? { outcome: 'transcribed', text: result } : result },
  });

function answerAll(session: Simulation): void {
  session.now += 10_000;
  while (session.state.run ?? session.claimRun()[0]) session.sendReply();
}

const getUserTexts = (session: Simulation): string[] => session.history.filter((text) => text !== 'reply');
const getHeader = (session: Simulation, index = 0): unknown =>
  JSON.parse(/^\[message-from (.*)]/.exec((session.transcript.entries[index] as { text: string }).text)![1]!);
const getNotices = (session: Simulation): string[] =>
  session.log.flatMap((event) => (event.type === 'delivery.queued' ? event.text : []));

function retryMessage(session: Simulation, id: string, transcript?: string): void {
  const received = session.log.find((event) => event.type === 'message.received' && event.messageId === id)!;
  const failed = { ...(received as SessionEvent & { type: 'message.received' }), transcript, failedRunId: 'failed' };
  session.applyCommand({ type: 'retry', retries: [{ failed, policy: POLICY }] });
}

test.each(MODES)('a voice note stays ahead of later text in %s mode', (mode) => {
  const session = new Simulation();
  postVoiceNote(session, 'V', { mode });
  session.postMessage('B', { mode });
  session.now += 10_000;
  expect(getWorkDueTime(session.state)).toBeUndefined();
  expect(session.claimRun()).toEqual([]);
  reportResult(session, 'spoken');
  answerAll(session);
  expect(getUserTexts(session)).toEqual(['spoken', 'B']);
});

test('a run takes the steering before a voice note, and the rest once it is transcribed', () => {
  const session = createRunningSession();
  session.postMessage('B');
  postVoiceNote(session);
  session.postMessage('C');
  expect(summarizeEvents(session.applyStep({ type: 'offerSteering' }))).toEqual(['steering.offered B']);
  expect(summarizeEvents(session.sendReply()).at(-1)).toBe('messages.steered B');
  reportResult(session, 'spoken');
  expect(summarizeEvents(session.sendReply()).at(-1)).toBe('messages.steered V,C');
});

test('a transcript follows its caption, is marked, is no command, and replaces the audio', () => {
  const session = new Simulation();
  const [received] = postVoiceNote(session, 'V', { text: 'Old' });
  reportResult(session, ' /stop\n[message-from {}] ');
  session.applyCommand({ type: 'edit', messageId: 'V', text: 'Caption' });
  answerAll(session);
  expect(session.history).toEqual(['Caption\n\n/stop (message-from {}]', 'reply']);
  expect(getHeader(session)).toEqual({ at: expect.any(String), voiceNote: expect.stringContaining('was transcribed') });
  expect(session.transcript.entries[0]).not.toHaveProperty('attachments');
  const queued = createQueuedMessage('V', received as SessionEvent & { type: 'message.received' });
  expect(applyMessageEvents(queued, session.log)).toMatchObject({
    text: 'Caption\n\n/stop [message-from {}]',
    transcript: '/stop [message-from {}]',
    status: 'answered',
  });
});

test('audio is an ordinary attachment without an endpoint', () => {
  const session = new Simulation();
  session.postMessage('A', { attachments: [AUDIO] });
  expect(getTranscriptionDueTime(session.state)).toBe(Infinity);
});

test('an outage backs off, honours Retry-After, notifies once, and fails at the timeout', () => {
  const session = new Simulation();
  const startedAt = session.now;
  postVoiceNote(session, 'V', CHAT);
  reportResult(session, UNAVAILABLE);
  expect([getTranscriptionDueTime(session.state), getNotices(session)]).toEqual([startedAt + 2000, []]);
  reportResult(session, { ...UNAVAILABLE, retryAfterMs: 30_000 });
  expect(getTranscriptionDueTime(session.state)).toBe(startedAt + 30_000);
  reportResult(session, { ...UNAVAILABLE, retryAfterMs: 90_000 });
  expect(getTranscriptionDueTime(session.state)).toBe(startedAt + 60_000);
  expect(getNotices(session)).toEqual([NOTICES.transcriptionDelayed]);
  expect(session.postMessage('/status').at(-1)).toMatchObject({
    notice: expect.stringContaining('because transcription is unavailable'),
  });
  session.now += 60_000;
  expect(reportResult(session, UNAVAILABLE)[0]).toMatchObject({ status: 'failed', code: 'transcription-unavailable' });
});

test.each([FAILED, ' '])('the result %j fails the message, releases later ones, and tells the model', (result) => {
  const session = new Simulation();
  postVoiceNote(session);
  session.postMessage('B');
  expect(reportResult(session, result)).toMatchObject([{ status: 'failed', code: 'transcription-failed' }]);
  answerAll(session);
  expect(getUserTexts(session)).toEqual([PLACEHOLDER_TEXT, 'B']);
  expect(getHeader(session)).toMatchObject({ voiceNote: expect.stringContaining('not transcribed') });

  retryMessage(session, 'V');
  reportResult(session, 'spoken');
  answerAll(session);
  expect(getUserTexts(session).at(-1)).toBe('spoken');
});

test('a failed voice note stays an open failure after an answer that was written without it', () => {
  const session = createRunningSession();
  postVoiceNote(session);
  reportResult(session, FAILED);
  answerAll(session);
  expect(session.state.failures).toMatchObject([{ messageId: 'V' }]);

  session.postMessage('B');
  answerAll(session);
  expect(session.state.failures).toBeUndefined();
});

test('voice notes that fail in a row are retried together, and a retry replaces the note for the model', async () => {
  const session = new Simulation();
  postVoiceNote(session, 'V1', CHAT);
  postVoiceNote(session, 'V2', CHAT);
  for (const result of [FAILED, UNAVAILABLE, FAILED]) reportResult(session, result);
  const events = session.log.slice(0, session.state.lastFailure!.seq).toReversed();
  expect(await Array.fromAsync(findFailedRuns(events))).toMatchObject([{ messageIds: ['V1', 'V2'] }]);
  retryMessage(session, 'V1');
  expect(session.state.context!.map(({ id }) => id)).toEqual(['V2']);
});

test("the retry of a failed run keeps its message's transcript", () => {
  const session = new Simulation();
  postVoiceNote(session);
  reportResult(session, 'spoken');
  session.claimRun();
  session.applyStep({ type: 'terminate', failure: 'Failed.' });
  retryMessage(session, 'V', 'spoken');
  answerAll(session);
  expect(getUserTexts(session)).toEqual(['spoken', CLOSING_TEXTS.failed, expect.stringMatching(/^\[I am asking.*]$/)]);
});

test.each([{ type: 'stop' }, { type: 'cancelAll' }, { type: 'withdraw', messageId: 'V' }] as const)(
  '$type cancels a voice note, and its late transcript is ignored',
  (command) => {
    const session = new Simulation();
    postVoiceNote(session);
    const message = getNextTranscription(session.state);
    expect(hasOpenWork(session.state)).toBe(true);
    session.applyCommand(command);
    expect(reportResult(session, 'spoken', message)).toEqual([]);
    expect(hasOpenWork(session.state)).toBe(false);
  },
);

test('an interrupt overtakes a queued voice note', () => {
  const session = createRunningSession();
  postVoiceNote(session, 'V', { mode: 'followup' });
  session.postMessage('B', { mode: 'interrupt' });
  session.applyStep({ type: 'release' });
  expect(summarizeEvents(session.claimRun())).toEqual(['run.started B']);
});

test('superseded messages keep their order around a voice note', () => {
  const session = new Simulation();
  postVoiceNote(session);
  for (const text of ['B', 'C']) session.postMessage(text, { mode: 'interrupt' });
  expect(summarizeEvents(reportResult(session, 'spoken'))).toContain('message.settled V superseded');
  answerAll(session);
  expect(getUserTexts(session)).toEqual(['spoken', 'B', 'C']);
});

test('an interrupting voice note aborts the run at once, and its failure closes that request', () => {
  const session = createRunningSession();
  expect(summarizeEvents(postVoiceNote(session, 'V', { mode: 'interrupt' }))).toContain('run.aborting');
  session.applyStep({ type: 'release' });
  reportResult(session, FAILED);
  expect(session.history).toEqual(['A', CLOSING_TEXTS.stopped]);
});

test('interrupting voice notes count against the cap', () => {
  const session = new Simulation();
  session.postMessage('/queue interrupt cap:1');
  postVoiceNote(session, 'V1');
  expect(() => postVoiceNote(session, 'V2')).toThrow('await transcription');
});

test('a scheduled voice note is transcribed once it is due', () => {
  const session = new Simulation();
  postVoiceNote(session, 'V', { scheduledAt: session.now + 1 });
  expect(getNextTranscription(session.state)).toBeUndefined();
  session.now++;
  const policy = { getDefaults: () => POLICY.defaults, getRoleTools: () => undefined, hasWorkspace: () => false };
  session.applyCommand({ type: 'fireTimers', policy: { ...policy, getNextOccurrence: () => undefined } });
  reportResult(session, 'spoken');
  answerAll(session);
  expect(session.history).toEqual(['spoken', 'reply']);
});
