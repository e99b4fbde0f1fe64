// The scenarios of the features that 0.1.0 lacks. feature-tests.ts opens what they store.
import { replyWithEcho, type CallSpec, type MessageFields, type Session } from '../../support/index.ts';
import type { Deployment } from './deployment.ts';
import {
  CHILD_MODEL_KEY,
  JOB_DELAY_MS,
  LARGE_TEXT,
  PRIVATE_CONTEXT,
  SMALL_TEXT,
  TRANSCRIBED_AUDIO,
  UNTRANSCRIBED_AUDIO,
} from './recording.ts';
import { completeRun, RETRY_LATER_RESPONSE, WEBHOOK_ROUTE, type Scenario } from './scenarios.ts';

type Fields = MessageFields & Record<string, unknown>;

/** After the end of the recording, and before the time at which it is opened. */
const getDueTime = (): number => Date.now() + JOB_DELAY_MS / 2;

async function failRun(session: Session, text: string, fields: Fields): Promise<void> {
  (await session.startRunAtModelCall(text, fields)).sendError(401);
  await session.waitUntilIdle();
}

/** Completes a run that makes one call, whose result needs no answer from the tool server. */
async function completeCall(session: Session, text: string, call: CallSpec, fields?: Fields): Promise<void> {
  (await session.startRunAtModelCall(text, fields)).callTools(call);
  (await session.model.takeNext()).sendReply('Called');
  await session.waitUntilIdle();
}

async function sendTexts(session: Session): Promise<void> {
  await completeRun(session, SMALL_TEXT, { id: 'small' });
  await completeRun(session, LARGE_TEXT, { id: 'large' });
}

async function createScheduledMessages(session: Session): Promise<void> {
  await completeRun(session, 'Fired', { scheduledAt: Date.now() + 1000 });
  await session.waitForEvent('message.due');
  await session.send('Context', { kind: 'event', wake: false });
  await session.send('Due', { id: 'due', scheduledAt: getDueTime() });
  await session.send('Next year', { id: 'later', scheduledAt: Date.now() + 365 * 86_400_000 });
}

/** Its id is also its text, and its first occurrence is at `time`. */
async function putYearlySchedule({ key }: Session, { client }: Deployment, id: string, time: number): Promise<void> {
  const timeZone = 'Asia/Tokyo';
  const { second, minute, hour, day, month } =
    Temporal.Instant.fromEpochMilliseconds(time).toZonedDateTimeISO(timeZone);
  const cron = [second, minute, hour, day, month, '*'].join(' ');
  await client.session(key).putSchedule(id, { cron, timeZone, text: id, route: { account: key } });
}

async function createSchedules(session: Session, deployment: Deployment): Promise<void> {
  await putYearlySchedule(session, deployment, 'fired', Date.now() + 3000);
  replyWithEcho(await session.model.takeNext());
  await session.waitUntilIdle();
  await putYearlySchedule(session, deployment, 'due', getDueTime());
  await putYearlySchedule(session, deployment, 'deleted', getDueTime());
  await deployment.client.session(session.key).deleteSchedule('deleted');
}

/** One task has ended, and an idempotent one is running. */
async function createTasks(session: Session): Promise<void> {
  await completeCall(session, 'Build', 'build', { agent: 'background' });
  (await session.tools.takeNext()).returnResult('built');
  (await session.model.takeNext()).sendReply('Noted');
  await session.waitUntilIdle();
  await completeCall(session, 'Search', { name: 'search', args: { q: 'orders' } });
  (await session.tools.takeNext()).returnResult('progress: half');
  await session.waitForEvent('task.progressed');
}

/** The child is in a model call, and has a steering message that waits. */
async function createDelegation(session: Session, deployment: Deployment): Promise<void> {
  const args = { agent: 'files', text: `Research ${CHILD_MODEL_KEY}` };
  // The child inherits the route, in which the parent's key would select the parent's model queue.
  const fields = { agent: 'background', route: { account: undefined } };
  await completeCall(session, session.key, { name: 'delegate', args }, fields);
  await deployment.nativeModel.getQueue(CHILD_MODEL_KEY).takeNext();
  const { taskId } = await session.waitForEvent('task.running');
  await completeCall(
    session,
    'Steer',
    { name: 'delegate', args: { action: 'steer', id: taskId, text: 'Be brief' } },
    fields,
  );
  await deployment.getSession(`${session.key}~task~${taskId}`).waitForEvent('message.received', 2);
}

async function createRewoundSession(session: Session, { client, nativeModel }: Deployment): Promise<void> {
  await completeRun(session, 'Kept', { id: 'kept' });
  await completeRun(session, 'Replaced', { id: 'replaced' });
  nativeModel.resetHistory(session.key);
  await client.session(session.key).rewind('replaced', { id: 'replacement', text: 'Replacement' });
  replyWithEcho(await session.model.takeNext());
  await session.waitUntilIdle();
}

/** Of three failed messages, one is dismissed, one is retried, and one is open. */
async function createFailures(session: Session, { client }: Deployment): Promise<void> {
  await failRun(session, 'Dismissed', { id: 'dismissed' });
  await client.dismissFailures({ status: 'failed', session: session.key });
  await failRun(session, 'Retried', { id: 'retried' });
  await client.session(session.key).retry('retried');
  (await session.model.takeNext()).sendReply('Answered');
  await session.waitUntilIdle();
  await failRun(session, 'Open', { id: 'open' });
}

async function delayRun(session: Session): Promise<void> {
  const request = await session.startRunAtModelCall('Delayed', { agent: 'outage' });
  request.sendError(503, RETRY_LATER_RESPONSE.headers);
  await session.waitForEvent('run.delayed');
}

/** One message is omitted by a repair. The repair of a second one is delayed, with its requests' outcomes on record. */
async function createRepairs(session: Session, { nativeModel }: Deployment): Promise<void> {
  let isUnavailable = false;
  const repairQueues = [session.model, nativeModel.getQueue('')];
  for (const queue of repairQueues) {
    queue.setHandler((request) => {
      nativeModel.resetHistory(session.key);
      if (isUnavailable) return request.sendError(503, RETRY_LATER_RESPONSE.headers);
      isUnavailable = request.userTexts.includes('Delayed');
      if (isUnavailable || request.userTexts.some((text) => text.startsWith('Refused')))
        request.sendError(400, {}, 'Rejected by the content filter');
      else replyWithEcho(request);
    });
  }
  await session.ask('First', { agent: 'repair' });
  await session.ask('Refused');
  await session.waitForEvent('history.repaired');
  await session.waitUntilIdle();
  await session.send('Delayed', { id: 'delayed' });
  await session.waitForEvent('run.delayed');
}

async function delayDelivery(session: Session, { webhook }: Deployment): Promise<void> {
  webhook.injectedResponses.set(session.key, [{ status: 500 }, RETRY_LATER_RESPONSE]);
  await completeRun(session, 'First', WEBHOOK_ROUTE);
  await webhook.waitForRequests(session.key, 2);
}

async function sendVoiceNotes(session: Session, { transcription }: Deployment): Promise<void> {
  const sendVoiceNote = async (audio: Buffer) => {
    const fields: Fields = { attachments: [{ mediaType: 'audio/ogg', data: audio.toString('base64') }] };
    await session.send('Listen', fields);
    return transcription.getQueue(audio).takeNext();
  };
  (await sendVoiceNote(TRANSCRIBED_AUDIO)).sendTranscript('First transcript');
  (await session.model.takeNext()).sendReply('Heard');
  await session.waitUntilIdle();
  (await sendVoiceNote(UNTRANSCRIBED_AUDIO)).sendError(429, { 'retry-after': '60' });
  await session.waitForEvent('transcription.delayed');
}

export const FEATURE_ARCHIVE_SCENARIOS: Record<string, Scenario> = {
  'session-archivedtexts': sendTexts,
  'session-archivedrewound': createRewoundSession,
  'session-archivedfailures': createFailures,
  'session-archivedschedules': createSchedules,
};

export const FEATURE_EXPORT_SCENARIOS: Record<string, Scenario> = {
  'session-exportedtexts': sendTexts,
  'session-exportedrewound': createRewoundSession,
  'session-exportedfailures': createFailures,
  'session-exportedtasks': createTasks,
};

/** Sessions that are in Redis. */
export const FEATURE_SCENARIOS: Record<string, Scenario> = {
  'session-texts': sendTexts,
  'session-rewound': createRewoundSession,
  'session-failures': createFailures,
  'session-scheduled': createScheduledMessages,
  'session-schedules': createSchedules,
  'session-tasks': createTasks,
  'session-delegation': createDelegation,
  'session-context': async (session) => {
    const fields: Fields = { agent: 'context', context: PRIVATE_CONTEXT };
    await session.startRunAtToolCall('Unfinished', fields, 'read');
  },
  'session-failedcontext': (session) =>
    failRun(session, 'Open', { id: 'open', agent: 'context', context: PRIVATE_CONTEXT }),
  'session-usage': (session) => completeRun(session, 'First', { tenant: 'billing' }),
  'session-files': (session) => completeCall(session, 'Report', 'report', { id: 'report', agent: 'files' }),
  'session-delayed': delayRun,
  'session-repaired': createRepairs,
  'session-delayeddelivery': delayDelivery,
  'session-voice': sendVoiceNotes,
};
