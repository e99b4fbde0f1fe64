import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findInvariantViolations, replyWithEcho, type Session } from '../../support/index.ts';
import { Deployment } from './deployment.ts';
import {
  CHILD_MODEL_KEY,
  EXPORT_DIRECTORY,
  getHistory,
  JOB_DELAY_MS,
  readManifest,
  UNTRANSCRIBED_AUDIO,
} from './recording.ts';

export type OpenedRecording = ReturnType<typeof useRecording>;

/** Runs this build on a copy of the recording of `format`, for the enclosing `describe`. */
export function useRecording(format: number) {
  const directory = fileURLToPath(new URL(`format-${format}`, import.meta.url));
  const manifest = readManifest(directory);
  const { recordedAt, sessions: recordedSessions } = manifest;
  const deployment = new Deployment();

  beforeAll(async () => {
    await deployment.startServers(directory);
    for (const key of Object.keys(recordedSessions)) {
      const { model, tools } = deployment.getSession(key);
      model.setHandler(replyWithEcho);
      tools.setHandler((toolRun) => toolRun.returnResult());
    }
    deployment.nativeModel.getQueue(CHILD_MODEL_KEY).setHandler(replyWithEcho);
    deployment.transcription
      .getQueue(UNTRANSCRIBED_AUDIO)
      .setHandler((request) => request.sendTranscript('Second transcript'));
    // An approval expires after at most 24 days, so the service's clock is set relative to the recording, whose stored
    // times stay unchanged. At this time the debounce windows, delivery retries and the short approval timeout are due.
    await deployment.startService({ startTime: recordedAt + JOB_DELAY_MS });
  });
  afterAll(() => deployment.stop());

  /** The view is derived from the session's state, so this also compares the state with the recorded build's. */
  async function expectUnchangedSession(session: Session): Promise<void> {
    const { view, events } = recordedSessions[session.key]!;
    expect(await session.getView()).toMatchObject({ ...view });
    expect(await session.getEvents()).toEqual(events);
  }

  /**
   * Sends the message "New" once the session is idle. Expects the recorded events and model history as unchanged
   * prefixes, and `expectedMessages` between that history and the new message.
   */
  async function expectContinuation(session: Session, expectedMessages: unknown[]): Promise<void> {
    const { events: recordedEvents, history: recordedHistory } = recordedSessions[session.key]!;
    await session.waitUntilIdle();
    expect((await session.ask('New')).reply).toEqual({ text: expect.stringMatching(/^re: .*New$/s) });
    await session.waitUntilIdle();

    const events = await session.getEvents();
    expect(events.slice(0, recordedEvents.length)).toEqual(recordedEvents);
    expect(findInvariantViolations(events)).toEqual([]);
    const request = session.model.all.at(-1)!;
    expect(getHistory(request).slice(0, recordedHistory.length)).toEqual(recordedHistory);
    expect(request.transcript.slice(recordedHistory.length)).toEqual([...expectedMessages, 'user: New']);
    expect(deployment.modelViolations).toEqual([]);
  }

  async function importSession(key: string): Promise<Session> {
    const session = deployment.getSession(key);
    const body = await readFile(join(directory, EXPORT_DIRECTORY, `${key}.ndjson`));
    const response = await fetch(`${session.api.getNextUrl()}${session.path}/import`, { method: 'POST', body });
    expect([response.status, await response.json()]).toEqual([201, expect.objectContaining({ key })]);
    return session;
  }

  return { deployment, manifest, expectUnchangedSession, expectContinuation, importSession };
}
