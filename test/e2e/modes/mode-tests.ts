import { replyWithEcho, waitUntil, type ClusterOptions } from '../../support/index.ts';
import { useCluster } from '../../support/use-cluster.ts';
import { collect, followup, guest, interrupt, longDebounce, otherRoute, WINDOW_MS, windowed } from './fixtures.ts';

/** The behaviour of the four modes, which is the same on every runtime, provider and Redis topology. */
export function defineModeTests(options: ClusterOptions): void {
  const cluster = useCluster(options);
  const kind = options.config!.runtime?.kind;

  /** Codex gets steering only after the debounce window, so a boundary before that would miss it. */
  const waitUntilSteerable = async (session, { id }) => {
    const getOffers = () => session.getEventsByType('steering.offered');
    if (kind === 'codex')
      await waitUntil(async () => (await getOffers()).some(({ messageIds }) => messageIds.includes(id)));
  };

  test.each(['steer', 'followup', 'collect', 'interrupt'] as const)(
    'in %s mode a message starts a run on an idle session, with no debounce',
    async (mode) => {
      const session = cluster.createSession();
      session.model.setHandler(replyWithEcho);

      const message = await session.ask('A', { mode, ...longDebounce });

      expect([message.status, message.reply]).toEqual(['answered', { text: 're: A' }]);
    },
  );

  describe('steer', () => {
    test('is the default: messages from any sender join the run, and one reply answers them all', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A', { id: 'a' });

      const b = await session.send('B', { sender: { id: 'u2' } });
      const c = await session.send('C', { sender: { id: 'u3' } });
      expect([(await session.getMessage({ id: 'a' })).status, b.status, c.status]).toEqual([
        'active',
        'queued',
        'queued',
      ]);
      await waitUntilSteerable(session, c);
      tool.returnResult();
      const request = await session.model.takeNext();
      request.sendReply('All three');

      expect(request.userTexts).toEqual(['A', 'B', 'C']);
      for (const message of [{ id: 'a' }, b, c]) {
        expect((await session.waitForFinalStatus(message)).reply).toEqual({ text: 'All three' });
      }
      expect((await session.getOutcome()).runs).toEqual([['A', 'B', 'C']]);
    });

    test('passes older followup and collect messages', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');

      await session.send('B', followup);
      await session.send('C', collect);
      await waitUntilSteerable(session, await session.send('D'));
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A', 'D'], ['B'], ['C']]);
    });

    test('messages of another route start the next run together, with no debounce', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');

      const b = await session.send('B', longDebounce);
      await session.send('C', otherRoute);
      await session.send('D', longDebounce);
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B', 'D'], ['C']]);
      expect((await session.waitForFinalStatus(b)).reply).toEqual({ text: 're: B, D' });
      const routes = (await session.getEventsByType('run.started')).map(({ route }) => route);
      expect(routes).toEqual(
        [{}, longDebounce.route, otherRoute.route].map((route) => ({ account: session.key, ...route })),
      );
    });

    test('a sender who is denied one of the run’s tools gets a run without it', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');

      await session.send('B', guest);
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
      expect(session.model.all.at(-1)!.toolNames).toEqual(['read']);
    });

    test('never adds to the run’s tools', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A', guest, 'read');

      await waitUntilSteerable(session, await session.send('B'));
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A', 'B']]);
      expect(session.model.all.map(({ toolNames }) => toolNames)).toEqual([['read'], ['read']]);
    });

    test('does not join a run that is aborting', async () => {
      const session = cluster.createSession();
      await session.startRunAtToolCall('A', {}, 'deaf');

      await session.stop();
      await session.send('B');
      session.model.setHandler(replyWithEcho);

      expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'cancelled', B: 'answered' } });
    });
  });

  describe('followup', () => {
    test('gives each message its own run, in order, after the active one', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');

      const b = await session.send('B', followup);
      const c = await session.send('C', followup);
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B'], ['C']]);
      expect((await session.waitForFinalStatus(b)).reply).toEqual({ text: 're: B' });
      expect((await session.waitForFinalStatus(c)).reply).toEqual({ text: 're: C' });
    });
  });

  describe('collect', () => {
    test('gives each route one run for all its messages, the oldest first', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');

      await session.send('B', { ...collect, ...otherRoute });
      await session.send('C', { ...collect, sender: { id: 'u1' } });
      await session.send('D', { ...collect, ...otherRoute });
      await session.send('E', { ...collect, sender: { id: 'u2' } });
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B', 'D'], ['C', 'E']]);
      expect(session.model.all.slice(2).map(({ newTexts }) => newTexts)).toEqual([
        ['B', 'D'],
        ['C', 'E'],
      ]);
    });

    test('does not merge a sender into a run with a tool that they are denied', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');

      await session.send('B', collect);
      await session.send('C', { ...collect, ...guest });
      session.model.setHandler(replyWithEcho);
      tool.returnResult();

      expect((await session.getOutcome()).runs).toEqual([['A'], ['B'], ['C']]);
    });
  });

  describe('interrupt', () => {
    test('closes the model’s stream, supersedes the run’s messages and keeps them as context', async () => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('Make it red');
      request.streamText('Painting it r');

      await session.send('Blue instead', interrupt);
      await waitUntil(() => request.isAborted);
      const next = await session.model.takeNext();
      next.sendReply('It is blue');

      expect(next.transcript).toEqual(['user: Make it red', 'user: Blue instead']);
      expect((await session.getOutcome()).statuses).toEqual({
        'Make it red': 'superseded',
        'Blue instead': 'answered',
      });
      expect((await session.getEventsByType('run.ended')).map(({ outcome }) => outcome)).toEqual([
        'aborted',
        'completed',
      ]);
    });

    test('acts from any route, and starts ahead of messages that keep waiting', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');
      await session.send('B', followup);
      session.model.setHandler(replyWithEcho);

      await session.send('C', { ...interrupt, ...otherRoute });

      await waitUntil(() => tool.isAborted);
      expect(await session.getOutcome()).toEqual({
        runs: [['A'], ['C'], ['B']],
        statuses: { A: 'superseded', B: 'answered', C: 'answered' },
      });
    });

    test('supersedes an older interrupt that never started, which stays in the history', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');
      const worker = cluster.findWorker(tool);

      worker.suspendProcess();
      await session.send('B', interrupt);
      await session.send('C', interrupt);
      worker.resumeProcess();
      const request = await session.model.takeNext();
      request.sendReply('Done');

      expect(request.userTexts).toEqual(['A', 'B', 'C']);
      expect((await session.getOutcome()).statuses).toEqual({ A: 'superseded', B: 'superseded', C: 'answered' });
    });
  });

  describe('the history closes a request', () => {
    const getNextTranscript = async (session) => {
      await session.waitUntilIdle();
      const request = await session.startRunAtModelCall('Hello');
      replyWithEcho(request);
      return request.transcript;
    };
    const matchClosingEntry = (outcome: string) =>
      expect.stringMatching(new RegExp(`^assistant: .*request ${outcome}.*not carry it out unless`));

    test('that was stopped', async () => {
      const session = cluster.createSession();
      await session.startRunAtToolCall('A');

      await session.ask('/stop');

      expect((await getNextTranscript(session)).slice(2)).toEqual([
        expect.stringMatching(/^tool: /),
        matchClosingEntry('was stopped'),
        'user: Hello',
      ]);
    });

    test('that failed', async () => {
      const session = cluster.createSession();

      (await session.startRunAtModelCall('A')).sendError(400, {}, "Unsupported parameter: 'temperature'");

      expect(await getNextTranscript(session)).toEqual(['user: A', matchClosingEntry('failed'), 'user: Hello']);
    });

    test('whose interrupt was withdrawn before it started', async () => {
      const session = cluster.createSession();
      await session.startRunAtModelCall('A');
      await session.api.sendRequest('POST', `${session.path}/pause`);

      const b = await session.send('B', interrupt);
      await session.waitForEvent('run.ended');
      await session.withdraw(b);
      await session.api.sendRequest('POST', `${session.path}/resume`);

      expect(await getNextTranscript(session)).toEqual(['user: A', matchClosingEntry('was stopped'), 'user: Hello']);
    });
  });

  // These wait for real windows to pass, which no provider has a part in.
  if (options.modelServer) return;

  describe('debounce', () => {
    test.each(['followup', 'collect'] as const)('%s work is due a window after the last message', async (mode) => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('A');

      await session.send('B', { mode, ...windowed });
      await session.send('C', { mode, ...windowed });
      session.model.setHandler(replyWithEcho);
      replyWithEcho(request);
      await session.waitUntilIdle();

      const [last, run] = [
        await session.waitForEvent('message.received', 3),
        await session.waitForEvent('run.started', 2),
      ];
      expect(run.at - last.at).toBeGreaterThanOrEqual(WINDOW_MS);
    });

    test('work that is due starts before older work that is not', async () => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('A');

      const b = await session.send('B', { ...followup, ...longDebounce });
      const c = await session.send('C', otherRoute);
      session.model.setHandler(replyWithEcho);
      replyWithEcho(request);

      expect((await session.waitForFinalStatus(c)).status).toBe('answered');
      expect((await session.getMessage(b)).status).toBe('queued');
      await session.withdraw(b);
    });

    test('steady chatter cannot hold the work back for ever', async () => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('A');
      await session.send('Chatter', { ...collect, ...windowed });
      session.model.setHandler(replyWithEcho);
      replyWithEcho(request);

      await waitUntil(async () => {
        await session.send('Chatter', { ...collect, ...windowed });
        return session.model.all.length > 1;
      });

      expect(Object.values((await session.getOutcome()).statuses)).toEqual(['answered', 'answered']);
    });

    test('`messages.inbound` gathers one sender’s quick lines into the first run', async () => {
      const session = cluster.createSession();
      const typist = { route: { channel: 'typist' }, sender: { id: 'u1' } };
      session.model.setHandler(replyWithEcho);

      await session.send('A', typist);
      await session.send('B', typist);
      await session.waitUntilIdle();

      expect(session.model.all.map(({ newTexts }) => newTexts)).toEqual([['A', 'B']]);
    });
  });

  test('a mode is fixed on arrival: the message’s own, else the session’s, else the channel’s, else steer', async () => {
    const session = cluster.createSession();
    const discord = { route: { channel: 'discord' } };
    await session.startRunAtModelCall('A');

    await session.send('default');
    await session.send('channel', discord);
    await session.ask('/queue followup');
    await session.send('session', discord);
    await session.send('own', { mode: 'steer', ...discord });

    expect((await session.getView())!.waiting.map(({ text, mode }) => [text, mode])).toEqual([
      ['default', 'steer'],
      ['channel', 'collect'],
      ['session', 'followup'],
      ['own', 'steer'],
    ]);
    await session.stop();
  });
}
