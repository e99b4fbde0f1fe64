// Each scenario drives one session, through the HTTP API, into the state in which it is recorded.
import {
  getBody,
  replyWithEcho,
  type MessageFields,
  type ResponsesRequest,
  type Session,
} from '../../support/index.ts';
import type { Deployment } from './deployment.ts';
import { ENCRYPTED_REASONING, IMAGE_BYTES, JOB_DELAY_MS, TEXT_BYTES } from './recording.ts';

export type Scenario = (session: Session, deployment: Deployment) => Promise<void>;

/** The state is saved by the commit that reaches this `seq`. A new process loads it only if that commit ends later. */
export const SNAPSHOT_SEQ = 256;

const EVENTS_PER_RUN = 6;
export const WEBHOOK_ROUTE = { route: { channel: 'webhook' } };
export const RETRY_LATER_RESPONSE = { status: 429, headers: { 'retry-after': String(JOB_DELAY_MS / 1000) } };

export async function completeRun(session: Session, text: string, fields?: MessageFields & Record<string, unknown>) {
  const request = await session.startRunAtModelCall(text, fields);
  request.reportUsage(10, 2);
  replyWithEcho(request);
  await session.waitUntilIdle();
}

/** Adds as many runs as end at or before `maxSeq`. */
async function extendLog(session: Session, maxSeq: number): Promise<void> {
  const runCount = Math.floor((maxSeq - (await session.getEvents()).length) / EVENTS_PER_RUN);
  for (let index = 1; index <= runCount; index++) await completeRun(session, `Message ${index}`, { id: `m${index}` });
}

async function createIdleSession(session: Session): Promise<void> {
  await session.ask('/queue steer cap:7');
  const toolRun = await session.startRunAtToolCall('First', { id: 'first', sender: { id: 'ann', name: 'Ann' } });
  await session.send('Steered');
  toolRun.returnResult();
  replyWithEcho(await session.model.takeNext());
  await session.waitUntilIdle();
}

/** The snapshot contains no run, and more runs follow it. */
async function createIdleSnapshot(session: Session): Promise<void> {
  await session.ask('/queue collect cap:7');
  // Two more events make the commit that reaches `SNAPSHOT_SEQ` the last one of a run.
  await session.ask('/status');
  await extendLog(session, SNAPSHOT_SEQ + 3 * EVENTS_PER_RUN);
}

/** The snapshot contains the active run and a waiting message. The run is in an idempotent tool call. */
async function createMidRunSnapshot(session: Session): Promise<void> {
  await extendLog(session, SNAPSHOT_SEQ - EVENTS_PER_RUN);
  let toolRun = await session.startRunAtToolCall('Unfinished', { id: 'unfinished' });
  await session.send('Waiting', { id: 'waiting', mode: 'followup' });
  for (const toolName of ['work', 'work', 'read']) {
    toolRun.returnResult();
    (await session.model.takeNext()).callTools(toolName);
    toolRun = await session.tools.takeNext();
  }
}

/** The snapshot contains a pending approval and the unsent delivery of its request. */
async function createApprovalSnapshot(session: Session, { webhook }: Deployment): Promise<void> {
  await extendLog(session, SNAPSHOT_SEQ - 2);
  webhook.injectedResponses.set(session.key, [RETRY_LATER_RESPONSE]);
  await requestApproval(session, WEBHOOK_ROUTE);
  await webhook.waitForRequests(session.key, 1);
}

async function startToolCall(session: Session): Promise<void> {
  await session.startRunAtToolCall('Unfinished', { id: 'unfinished' });
  await session.send('Steered', { id: 'steered' });
}

async function requestApproval(session: Session, fields?: MessageFields & Record<string, unknown>): Promise<void> {
  const request = await session.startRunAtModelCall('Unfinished', { id: 'unfinished', ...fields });
  request.callTools({ name: 'step', id: 'guarded', args: { q: 'refund' } });
  await session.waitForEvent('run.released');
}

async function createPausedSession(session: Session): Promise<void> {
  await completeRun(session, 'First');
  getBody(await session.api.sendRequest('POST', `${session.path}/pause`), 200);
  await session.send('Second');
  getBody(await session.api.sendRequest('POST', `${session.path}/replies`, { id: 'reply', text: 'First reply' }), 202);
  await session.send('Waiting', { id: 'waiting' });
}

async function createCompactedSession(session: Session): Promise<void> {
  await completeRun(session, 'Before the compaction');
  await session.send('/compact');
  (await session.model.takeNext()).sendReply(`Summary of ${session.key}`);
  await session.waitUntilIdle();
  await completeRun(session, 'After the compaction');
}

async function createDebouncedMessages(session: Session): Promise<void> {
  await session.ask(`/queue debounce:${JOB_DELAY_MS}ms`);
  const request = await session.startRunAtModelCall('First');
  await session.send('Followup', { mode: 'followup' });
  await session.send('Collected 1', { mode: 'collect' });
  await session.send('Collected 2', { mode: 'collect' });
  replyWithEcho(request);
  await session.waitForEvent('run.ended');
}

async function createUnsentDeliveries(session: Session, { webhook }: Deployment): Promise<void> {
  webhook.injectedResponses.set(session.key, [RETRY_LATER_RESPONSE]);
  await completeRun(session, 'First', WEBHOOK_ROUTE);
  await completeRun(session, 'Second', WEBHOOK_ROUTE);
  await webhook.waitForRequests(session.key, 1);
}

async function createFailedDelivery(session: Session, { webhook }: Deployment): Promise<void> {
  webhook.injectedResponses.set(session.key, [{ status: 410 }]);
  await completeRun(session, 'First', WEBHOOK_ROUTE);
  await session.waitForEvent('delivery.failed');
}

async function sendAttachments(session: Session): Promise<void> {
  const attachments = [
    { name: 'image.png', mediaType: 'image/png', data: IMAGE_BYTES.toString('base64') },
    { name: 'note.txt', mediaType: 'text/plain', data: TEXT_BYTES.toString('base64') },
  ];
  await completeRun(session, 'Two files', { id: 'files', attachments });
}

async function createCodexThread(session: Session): Promise<void> {
  const fields = { id: 'first', agent: 'codex' };
  const request = (await session.startRunAtModelCall('First', fields)) as ResponsesRequest;
  request.streamItem({ type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: ENCRYPTED_REASONING });
  request.callTools('work');
  (await session.tools.takeNext()).returnResult();
  (await session.model.takeNext()).sendReply('re: First');
  await session.waitUntilIdle();
}

/** Sessions that are moved to the archive. `session-restored` is then read, which moves it back to Redis. */
export const ARCHIVE_SCENARIOS: Record<string, Scenario> = {
  'session-archived': sendAttachments,
  'session-archivedcodex': createCodexThread,
  'session-restored': sendAttachments,
};

/** Sessions that are exported and then erased. */
export const EXPORT_SCENARIOS: Record<string, Scenario> = {
  'session-exported': sendAttachments,
  'session-exportedcodex': createCodexThread,
  'session-exportedmidtool': startToolCall,
};

/** Sessions that are in Redis with a state snapshot that a new process loads. */
export const SNAPSHOT_SCENARIOS: Record<string, Scenario> = {
  'session-longidle': createIdleSnapshot,
  'session-longmidrun': createMidRunSnapshot,
  'session-longapproval': createApprovalSnapshot,
};

/** The other sessions that are in Redis. */
export const REDIS_SCENARIOS: Record<string, Scenario> = {
  'session-idle': createIdleSession,
  'session-midtool': startToolCall,
  'session-approval': (session) => requestApproval(session),
  'session-expiring': (session) => requestApproval(session, { agent: 'short-timeout' }),
  'session-paused': createPausedSession,
  'session-compacted': createCompactedSession,
  'session-debounced': createDebouncedMessages,
  'session-unsent': createUnsentDeliveries,
  'session-failed': createFailedDelivery,
  'session-attachments': sendAttachments,
  'session-codex': createCodexThread,
};
