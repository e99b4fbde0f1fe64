// What a release stored must open in every later release. The fixtures are never edited.
// stored-data/record.ts recorded format-1 from commit 8749c59 (0.1.0), and format-2 from 0.2.0.
/* oxlint-disable jest/expect-expect -- Some tests assert only through the `expect*` functions below. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { getBody, waitUntil, type ResponsesRequest, type Session } from '../support/index.ts';
import { defineFeatureTests } from './stored-data/feature-tests.ts';
import { ARCHIVE_DIRECTORY, ENCRYPTED_REASONING, IMAGE_BYTES, TEXT_BYTES } from './stored-data/recording.ts';
import { useRecording } from './stored-data/use-recording.ts';

describe.each([1, 2])('format %i', (format) => {
  const recording = useRecording(format);
  const { deployment, expectUnchangedSession, expectContinuation, importSession } = recording;
  const recordedSessions = recording.manifest.sessions;
  const archivedKeys = Object.keys(recordedSessions)
    .filter((key) => key.startsWith('session-archived'))
    .sort();

  async function expectAttachmentsAndContinuation(session: Session): Promise<void> {
    const downloads = (await session.getMessage({ id: 'files' })).attachments!.map(async ({ id }) => {
      const response = await fetch(`${session.api.getNextUrl()}${session.path}/attachments/${id}`);
      return Buffer.from(await response.arrayBuffer());
    });
    expect(await Promise.all(downloads)).toEqual([IMAGE_BYTES, TEXT_BYTES]);

    await expectContinuation(session, [expect.stringMatching(/^assistant: re: Two files/)]);
    expect(JSON.stringify(session.model.all.at(-1)!.body)).toContain(IMAGE_BYTES.toString('base64'));
  }

  async function expectCodexContinuation(session: Session): Promise<void> {
    await expectContinuation(session, ['assistant: re: First']);
    const { input } = session.model.all.at(-1) as ResponsesRequest;
    expect(input).toContainEqual(expect.objectContaining({ encrypted_content: ENCRYPTED_REASONING }));
  }

  async function approveCall(session: Session): Promise<void> {
    getBody(await session.api.sendRequest('POST', `${session.path}/approvals/guarded`, { approve: true }), 200);
  }

  async function hasDelayedJob({ key }: Session): Promise<boolean> {
    return (await deployment.listJobs('sessions', 'delayed')).some(({ data }) => data.session === key);
  }

  /** Waits for `deliveryCount` completed deliveries, and returns their texts. */
  async function waitForDeliveries(session: Session, deliveryCount: number): Promise<string[]> {
    await session.waitForEvent('delivery.completed', deliveryCount);
    const requests = deployment.getWebhookRequests(session.key);
    // A receiver deduplicates by `webhook-id`, so the retry must have the id of the recorded attempt.
    expect(requests[0]!.id).toBe(recordedSessions[session.key]!.webhookIds[0]);
    return requests.map(({ body }) => body.data.text);
  }

  const getToolNames = ({ tools }: Session): string[] => tools.all.map(({ report }) => report.name);

  describe('a Redis snapshot', () => {
    test('it keeps its format', async () => {
      expect(await deployment.redis.call('GET', 'steerq:format')).toBe(String(format));
    });

    test('its sessions are in their lists, and none leaves the archive for that', async () => {
      const { client } = deployment;
      const listKeys = async (filter) => (await client.sessions(filter)).sessions.map(({ key }) => key).sort();
      await waitUntil(async () => !(await client.countSessions()).isIndexing);

      expect(await listKeys({ status: 'undelivered', search: 'failed' })).toEqual(['session-failed']);
      expect(await listKeys({ status: 'paused' })).toEqual(['session-paused']);
      expect(await listKeys({ status: 'approval', search: 'approval' })).toEqual([
        'session-approval',
        'session-longapproval',
      ]);
      expect(await listKeys({ search: 'ANN', tenant: 'default' })).toEqual(['session-idle']);
      expect(await listKeys({ search: 'archived' })).toEqual(archivedKeys);
      expect(await deployment.listArchivedKeys()).toContain('session-archived');
    });

    test('an idle session keeps its settings and message ids, and continues', async () => {
      const session = deployment.getSession('session-idle');

      const { body } = await session.postMessage('First', { id: 'first', sender: { id: 'ann', name: 'Ann' } });

      expect(body).toMatchObject({ duplicate: true, status: 'answered' });
      await expectUnchangedSession(session);
      await expectContinuation(session, ['assistant: re: Steered']);
    });

    test('an idle session with a state snapshot continues', async () => {
      const session = deployment.getSession('session-longidle');

      await expectUnchangedSession(session);
      await expectContinuation(session, ['assistant: re: Message 44']);
    });

    test('a compacted session continues from its summary', async () => {
      const session = deployment.getSession('session-compacted');

      await expectUnchangedSession(session);
      await expectContinuation(session, [expect.stringMatching(/^assistant: re: .*After the compaction$/s)]);
      expect(session.model.all.at(-1)!.transcript[0]).toContain('Summary of session-compacted');
    });

    test('attachments keep their bytes, and are sent to the model', async () => {
      const session = deployment.getSession('session-attachments');

      await expectUnchangedSession(session);
      await expectAttachmentsAndContinuation(session);
    });

    test('a Codex session continues from its stored thread', async () => {
      const session = deployment.getSession('session-codex');

      await expectUnchangedSession(session);
      await expectCodexContinuation(session);
    });

    test('a paused session takes an operator reply, and continues after a resume', async () => {
      const session = deployment.getSession('session-paused');
      const postReply = (id: string, text: string) =>
        session.api.sendRequest('POST', `${session.path}/replies`, { id, text });

      expect((await postReply('reply', 'First reply')).body).toMatchObject({ duplicate: true });
      await expectUnchangedSession(session);
      expect((await postReply('second-reply', 'Second reply')).body).toEqual({ messageIds: ['waiting'] });
      getBody(await session.api.sendRequest('POST', `${session.path}/resume`), 200);

      await expectContinuation(session, [
        'assistant: re: First',
        'user: Second',
        expect.stringContaining('First reply'),
        'user: Waiting',
        expect.stringContaining('Second reply'),
      ]);
    });

    test('a pending approval can be decided, which removes its delayed job', async () => {
      const session = deployment.getSession('session-approval');
      await expectUnchangedSession(session);
      expect(await hasDelayedJob(session)).toBe(true);

      await approveCall(session);

      await expectContinuation(session, ['assistant: step()', 'tool: done', 'assistant: re: ']);
      expect(session.tools.all.map(({ report }) => report.args)).toEqual([{ q: 'refund' }]);
      await waitUntil(async () => !(await hasDelayedJob(session)));
    });

    test('an approval and a delivery in a state snapshot are decided and sent', async () => {
      const session = deployment.getSession('session-longapproval');

      await approveCall(session);

      expect(await waitForDeliveries(session, 2)).toEqual([expect.stringContaining('/approve'), 're: ']);
      await expectContinuation(session, ['assistant: step()', 'tool: done', 'assistant: re: ']);
      expect(getToolNames(session)).toEqual(['step']);
    });

    test('an approval past its timeout expires, and its call is not executed', async () => {
      const session = deployment.getSession('session-expiring');

      expect(await session.waitForEvent('approval.decided')).toMatchObject({ decision: 'expired' });

      await expectContinuation(session, ['assistant: step()', expect.stringMatching(/^tool: /), 'assistant: re: ']);
      expect(getToolNames(session)).toEqual([]);
    });

    test('debounced followup and collect messages run', async () => {
      await expectContinuation(deployment.getSession('session-debounced'), [
        'assistant: re: First',
        'user: Followup',
        'assistant: re: Followup',
        'user: Collected 1',
        'user: Collected 2',
        'assistant: re: Collected 1, Collected 2',
      ]);
    });

    test('unsent deliveries are sent once, in order', async () => {
      const session = deployment.getSession('session-unsent');

      expect(await waitForDeliveries(session, 2)).toEqual(['re: First', 're: Second']);
      await expectContinuation(session, ['assistant: re: Second']);
    });

    test('a failed delivery is sent when its job is retried', async () => {
      const session = deployment.getSession('session-failed');
      await expectUnchangedSession(session);

      getBody(await session.api.sendRequest('PUT', '/admin/queues/api/queues/deliveries.webhook/retry/failed'), 200);

      expect(await waitForDeliveries(session, 1)).toEqual(['re: First']);
      await expectContinuation(session, ['assistant: re: First']);
    });

    test('a run in a non-idempotent tool call resumes without repeating it, and takes its steering', async () => {
      const session = deployment.getSession('session-midtool');

      await expectContinuation(session, [
        'assistant: work()',
        expect.stringMatching(/^tool: .*unknown/),
        'user: Steered',
        'assistant: re: Steered',
      ]);
      expect(getToolNames(session)).toEqual([]);
    });

    test('a run in a state snapshot resumes, and repeats only its idempotent tool call', async () => {
      const session = deployment.getSession('session-longmidrun');

      await expectContinuation(session, [
        'assistant: read()',
        'tool: done',
        'assistant: re: ',
        'user: Waiting',
        'assistant: re: Waiting',
      ]);
      expect(getToolNames(session)).toEqual(['read']);
    });
  });

  if (format >= 2) defineFeatureTests(recording);

  describe('an archive', () => {
    test.each([
      ['session-archived', expectAttachmentsAndContinuation],
      ['session-archivedcodex', expectCodexContinuation],
    ])('%s is restored from its file, and continues', async (key, expectSessionContinuation) => {
      const session = deployment.getSession(key);
      expect(await deployment.listArchivedKeys()).toContain(key);

      await expectUnchangedSession(session);

      expect(await deployment.listArchivedKeys()).not.toContain(key);
      await expectSessionContinuation(session);
    });

    test('a session that the release restored continues', async () => {
      const session = deployment.getSession('session-restored');

      await expectUnchangedSession(session);
      await expectAttachmentsAndContinuation(session);
    });

    test('erasing the sessions deletes their files', async () => {
      for (const key of [...archivedKeys, 'session-restored'])
        getBody(await deployment.api.sendRequest('DELETE', deployment.getSession(key).path), 200);

      const paths = await readdir(join(deployment.dataDirectory, ARCHIVE_DIRECTORY), { recursive: true });
      expect(paths.filter((path) => path.endsWith('.gz'))).toEqual([]);
    });
  });

  describe('an export', () => {
    test.each([
      ['session-exported', expectAttachmentsAndContinuation],
      ['session-exportedcodex', expectCodexContinuation],
    ])('%s is imported, and continues', async (key, expectSessionContinuation) => {
      const session = await importSession(key);

      await expectUnchangedSession(session);
      await expectSessionContinuation(session);
    });

    test('a session that was exported in a tool call is imported stopped, and continues', async () => {
      const session = await importSession('session-exportedmidtool');

      await expectContinuation(session, [
        'assistant: work()',
        expect.stringMatching(/^tool: /),
        expect.stringMatching(/^assistant: .*was stopped/),
      ]);
      expect((await session.getOutcome()).statuses).toEqual({
        Unfinished: 'cancelled',
        Steered: 'cancelled',
        New: 'answered',
      });
      expect(getToolNames(session)).toEqual([]);
    });
  });
});
