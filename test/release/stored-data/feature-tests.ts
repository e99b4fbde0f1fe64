// Opens what feature-scenarios.ts stores.
/* oxlint-disable jest/expect-expect -- Some tests assert only through the `expect*` functions. */
import { Redis } from 'ioredis';
import { getSessionKeys } from '#libs/event-store';
import { waitUntil, type Session } from '../../support/index.ts';
import { CHILD_MODEL_KEY, LARGE_TEXT, PRIVATE_CONTEXT, SMALL_TEXT } from './recording.ts';
import type { OpenedRecording } from './use-recording.ts';

const ZSTD_FIRST_BYTE = 0x28;
const DAY_MS = 86_400_000;

export function defineFeatureTests(recording: OpenedRecording): void {
  const { deployment, manifest, expectUnchangedSession, expectContinuation, importSession } = recording;
  const getClientSession = ({ key }: Session) => deployment.client.session(key);

  /** For a session with work that is due, and so with later events. */
  async function expectRecordedPrefix(session: Session): Promise<void> {
    const { events } = manifest.sessions[session.key]!;
    expect((await session.getEvents()).slice(0, events.length)).toEqual(events);
  }

  describe('the feed and usage', () => {
    test('a cursor continues with the events after it', async () => {
      const feedEvents = [];
      for (let page = { events: [], cursor: manifest.feedCursor, hasMore: true }; page.hasMore;) {
        page = await deployment.client.events({ cursor: page.cursor });
        feedEvents.push(...page.events);
      }

      const eventsByKey = Object.groupBy(feedEvents, ({ sessionKey }) => sessionKey);
      expect(eventsByKey['session-idle']?.filter(({ seq }) => seq === 1) ?? []).toEqual([]);
      for (const key of ['session-texts', 'session-rewound', 'session-tasks', 'session-voice']) {
        const { events } = manifest.sessions[key]!;
        expect(eventsByKey[key].slice(0, events.length)).toMatchObject(events);
      }
    });

    test("a tenant's usage is kept", async () => {
      const [from, to] = [manifest.recordedAt - DAY_MS, manifest.recordedAt].map((time) =>
        new Date(time).toISOString().slice(0, 10),
      );

      expect((await deployment.client.usage({ tenant: 'billing', from, to })).rows).toMatchObject([
        { tenant: 'billing', agent: 'default', model: 'gated', runCount: 1, inputTokens: 10, outputTokens: 2 },
      ]);
    });
  });

  describe('the features since 0.1.0, in a Redis snapshot', () => {
    test('its log entries have both compressed encodings', async () => {
      const redis = new Redis(deployment.redis.url);
      const entries = await redis
        .xrangeBuffer(getSessionKeys('session-texts').log, '-', '+')
        .finally(() => redis.disconnect());

      expect(new Set(entries.map(([, [, stored]]) => stored[0]))).toEqual(new Set([0, ZSTD_FIRST_BYTE]));
    });

    test('sessions with an open failure are listed, archived ones too', async () => {
      const { sessions } = await deployment.client.sessions({ status: 'failed' });

      expect(sessions.map(({ key }) => key)).toEqual(
        expect.arrayContaining(['session-archivedfailures', 'session-failedcontext', 'session-failures']),
      );
    });

    test('a scheduled message that is due runs with the recorded context, and a later one stays', async () => {
      const session = deployment.getSession('session-scheduled');

      await session.waitForEvent('run.ended', 2);

      expect((await session.getMessage({ id: 'later' })).status).toBe('scheduled');
      await getClientSession(session).withdraw('later');
      await expectContinuation(session, [
        'assistant: re: Fired',
        'user: Context',
        'user: Due',
        'assistant: re: Context, Due',
      ]);
    });

    test.each(['session-schedules', 'session-archivedschedules'])(
      '%s fires its due schedule once, and not its deleted one',
      async (key) => {
        const session = deployment.getSession(key);

        // A read would restore the archived session, which its schedule must do.
        await waitUntil(() => session.model.all.length > 0);
        await session.waitForEvent('run.ended', 2);

        await expectContinuation(session, ['assistant: re: fired', 'user: due', 'assistant: re: due']);
        const schedules = await getClientSession(session).listSchedules();
        expect(schedules.map(({ id }) => id).sort()).toEqual(['due', 'fired']);
      },
    );

    test('an idempotent task runs again, and its result arrives once', async () => {
      const session = deployment.getSession('session-tasks');

      await session.waitForEvent('task.ended', 2);

      await expectContinuation(session, [
        'assistant: Called',
        expect.stringMatching(/^user: Task \w+ \(search\) has finished.*done$/s),
        expect.stringMatching(/^assistant: re: /),
      ]);
      expect(session.tools.all.map(({ report }) => report.args)).toEqual([{ q: 'orders' }]);
    });

    test('a delegated agent resumes, takes its steering, and reports to its parent', async () => {
      const session = deployment.getSession('session-delegation');

      const { taskId } = await session.waitForEvent('task.ended');

      await expectRecordedPrefix(deployment.getSession(`${session.key}~task~${taskId}`));
      expect(deployment.nativeModel.getQueue(CHILD_MODEL_KEY).all.at(-1)!.userTexts).toEqual([
        `Research ${CHILD_MODEL_KEY}`,
        'Be brief',
      ]);
      await expectContinuation(session, [
        'assistant: Called',
        expect.stringMatching(/^user: Task \w+ \(delegate\) has finished.*Be brief$/s),
        expect.stringMatching(/^assistant: re: /),
      ]);
    });

    test('a resumed run has its private context and its computed instructions', async () => {
      const session = deployment.getSession('session-context');

      await session.waitUntilIdle();

      await expectRecordedPrefix(session);
      expect(session.tools.all.map(({ report }) => report.context)).toEqual([PRIVATE_CONTEXT]);
      expect(session.model.all[0]!.body.messages[0]!.content).toMatch(/Plan pro, call /);
      expect(await session.getEventsByType('instructions.computed')).toHaveLength(1);
    });

    test("a failed message's retry has its private context", async () => {
      const session = deployment.getSession('session-failedcontext');
      await expectUnchangedSession(session);

      await session.waitForFinalStatus(await getClientSession(session).retry('open'));

      expect(session.model.all[0]!.body.messages[0]!.content).toMatch(/Plan pro, call /);
    });

    test("a tool's file keeps its bytes", async () => {
      const session = deployment.getSession('session-files');
      await expectUnchangedSession(session);

      const [{ id }] = (await session.getMessage({ id: 'report' })).reply!.attachments!;

      expect(Buffer.from(await getClientSession(session).attachment(id)).toString()).toBe('a,b');
    });

    test('a run that an outage has delayed resumes', async () => {
      await expectContinuation(deployment.getSession('session-delayed'), ['assistant: re: Delayed']);
    });

    test('a repair stays in force, and one that an outage has delayed continues', async () => {
      const session = deployment.getSession('session-repaired');

      expect((await session.waitForFinalStatus({ id: 'delayed' })).status).toBe('answered');

      await expectRecordedPrefix(session);
      expect(session.model.all.at(-1)!.userTexts).not.toContain('Refused');
    });

    test('a delivery that a failure has delayed is sent', async () => {
      const session = deployment.getSession('session-delayeddelivery');

      await session.waitForEvent('delivery.completed');

      expect(deployment.getWebhookRequests(session.key).map(({ body }) => body.data.text)).toEqual(['re: First']);
      await expectContinuation(session, ['assistant: re: First']);
    });

    test('a voice note that waits is transcribed from its stored audio', async () => {
      const session = deployment.getSession('session-voice');

      await expectContinuation(session, [
        'assistant: Heard',
        expect.stringMatching(/^user: .*Second transcript/s),
        expect.stringMatching(/^assistant: re: /),
      ]);
    });
  });

  test('a session that was exported with a running task is imported with that task cancelled', async () => {
    const session = await importSession('session-exportedtasks');

    await expectRecordedPrefix(session);
    expect((await session.getEventsByType('task.ended')).map(({ outcome }) => outcome)).toEqual(['ok', 'cancelled']);
    expect((await session.ask('New')).status).toBe('answered');
  });

  describe.each([
    ['a Redis snapshot', async (name: string) => deployment.getSession(`session-${name}`)],
    ['an archive', async (name: string) => deployment.getSession(`session-archived${name}`)],
    ['an export', (name: string) => importSession(`session-exported${name}`)],
  ])('in %s', (_source, openSession) => {
    test('small and large entries keep their text', async () => {
      const session = await openSession('texts');

      await expectUnchangedSession(session);
      expect((await session.getEventsByType('message.received')).map(({ text }) => text)).toEqual([
        SMALL_TEXT,
        LARGE_TEXT,
      ]);
      await expectContinuation(session, [expect.stringMatching(/^assistant: re: Größe/)]);
    });

    test('a rewind stays in force', async () => {
      const session = await openSession('rewound');

      await expectUnchangedSession(session);
      const { messages } = await getClientSession(session).messages();
      expect(messages.map(({ text }) => text)).toEqual(['Kept', 're: Kept', 'Replacement', 're: Replacement']);
      await expectContinuation(session, ['assistant: re: Replacement']);
    });

    test('only the failure that is neither dismissed nor retried is listed, and it can be retried', async () => {
      const session = await openSession('failures');

      await expectUnchangedSession(session);
      expect(await getClientSession(session).failures()).toMatchObject([{ code: 'model-auth', messageIds: ['open'] }]);
      expect(await deployment.client.retryFailures({ status: 'failed', session: session.key })).toMatchObject({
        count: 1,
      });
      expect(await session.waitForEvent('run.ended', 5)).toMatchObject({ outcome: 'completed' });
    });
  });
}
