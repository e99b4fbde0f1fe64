import { replyWithEcho, createSessionKey, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const followup = { mode: 'followup' } as const;
const createRange = (length: number) => Array.from({ length }, (_, index) => index);

describe('on two workers', () => {
  const cluster = useCluster({ apis: 2, workers: 2, config: { messages: { queue: { debounceMs: 0 } } } });

  test.each(['steer', 'followup', 'collect'] as const)(
    'a %s message that arrives just as the run ends is answered once',
    async (mode) => {
      const raceReplyWithMessage = async (replyLeadMs: number) => {
        const session = cluster.createSession();
        const request = await session.startRunAtModelCall('A');
        session.model.setHandler(replyWithEcho);

        setTimeout(replyWithEcho, Math.max(0, -replyLeadMs), request);
        await new Promise((resolve) => setTimeout(resolve, Math.max(0, replyLeadMs)));
        const b = await session.ask('B', { mode });

        expect(b.reply).toEqual({ text: 're: B' });
        expect(session.model.all.map(({ newTexts }) => newTexts)).toEqual([['A'], ['B']]);
      };

      for (const round of createRange(25))
        await Promise.all(createRange(4).map((lane) => raceReplyWithMessage(((round + lane) % 11) - 7)));
    },
  );

  test('messages posted at once through both replicas enter in the log’s order', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);

    const messages = await Promise.all(createRange(100).map((index) => session.send(`M${index}`)));
    await session.waitUntilIdle();

    const inLogOrder = messages.toSorted((a, b) => a.seq - b.seq).map(({ text }) => text);
    expect(session.model.all.at(-1)!.userTexts).toEqual(inLogOrder);
  });

  test('a session whose key looks like a hash tag or a longer key shares nothing with it', async () => {
    const base = createSessionKey();
    const keys = [base, `{${base}}`, `${base}}:log`, `${base}:log`, `${base}/é ?`];

    for (const [index, key] of keys.entries()) await cluster.createSession(key).ask(`/queue cap:${index + 1}`);

    const views = await Promise.all(keys.map((key) => cluster.createSession(key).getView()));
    expect(views.map((view) => [view!.key, view!.settings.cap])).toEqual(keys.map((key, index) => [key, index + 1]));
  });

  describe('an id that is posted again', () => {
    test('while it waits, while it runs and after its reply reaches the model once', async () => {
      const session = cluster.createSession();
      const postB = () => session.send('B', { id: 'b', ...followup });
      const first = await session.startRunAtModelCall('A');
      const b = await postB();

      const repeats = [await postB()];
      replyWithEcho(first);
      const second = await session.model.takeNext();
      repeats.push(await postB());
      replyWithEcho(second);
      await session.waitUntilIdle();
      repeats.push(await postB());

      expect(repeats).toEqual([
        { ...b, duplicate: true },
        { ...b, duplicate: true, status: 'active' },
        { ...b, duplicate: true, status: 'answered', reply: { text: 're: B' } },
      ]);
      expect((await session.getOutcome()).runs).toEqual([['A'], ['B']]);
      expect((await session.getEventsByType('assistant.message')).map(({ text }) => text)).toEqual(['re: A', 're: B']);
    });

    test('through both replicas at once is stored once', async () => {
      const session = cluster.createSession();
      session.model.setHandler(replyWithEcho);

      const answers = await Promise.all(createRange(20).map(() => session.send('A', { id: 'a' })));

      expect(answers.filter(({ duplicate }) => !duplicate)).toHaveLength(1);
      expect((await session.getOutcome()).runs).toEqual([['A']]);
    });
  });

  describe('an abort', () => {
    test('of a hanging model comes through any replica, as does /queue', async () => {
      const session = cluster.createSession();
      const [one, other] = cluster.apis.map((replica) => session.withApiClient(cluster.getApiClient(replica)));
      const request = await one!.startRunAtModelCall('A');

      const statuses = [(await other!.send('/queue')).status, (await other!.send('/stop')).status];

      expect(statuses).toEqual(['handled', 'handled']);
      await waitUntil(() => request.isAborted);
    });

    test('twice over does not swallow the message that follows at once', async () => {
      const session = cluster.createSession();
      await session.startRunAtToolCall('A', {}, 'deaf');
      session.model.setHandler(replyWithEcho);

      for (const text of ['/stop', '/stop', 'B']) await session.send(text);

      expect((await session.getOutcome()).statuses).toEqual({ A: 'cancelled', '/stop': 'handled', B: 'answered' });
    });

    test('runs neither of two half-streamed calls', async () => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('A');
      const stream = await session.followEvents();
      request.streamCalls('work', { name: 'read', args: '{"q":"ha' });
      request.streamText('Both are on their way');
      await waitUntil(() => stream.deltas.length);

      await session.send('B', { mode: 'interrupt' });
      const next = await session.model.takeNext();
      replyWithEcho(next);
      await session.waitUntilIdle();

      expect(next.transcript).toEqual(['user: A', 'user: B']);
      expect(session.tools.all).toEqual([]);
      stream.close();
    });

    test('before the run said anything sends no earlier answer again', async () => {
      const session = cluster.createSession();
      replyWithEcho(await session.startRunAtModelCall('A'));
      await session.waitUntilIdle();
      await session.startRunAtModelCall('B', { id: 'b' });

      await session.stop();
      await session.waitUntilIdle();

      const { status, reply } = await session.getMessage({ id: 'b' });
      expect([status, reply]).toEqual(['cancelled', undefined]);
      expect((await session.getEventsByType('assistant.message')).map(({ text }) => text)).toEqual(['re: A']);
    });

    test('during the first of three sequential tools, which ignores it, starts no other', async () => {
      const session = cluster.createSession();
      (await session.startRunAtModelCall('A')).callTools('deafStep', 'step', 'step');
      const first = await session.tools.takeNext();

      await session.send('/stop');
      const { runId, seq } = await session.waitForEvent('run.ended');
      first.returnResult();
      session.model.setHandler(replyWithEcho);
      await session.ask('B');

      expect(session.tools.all).toHaveLength(1);
      const outcomes = (await session.getEventsByType('tool.finished')).map(({ result }) => result.outcome);
      expect(outcomes).toEqual(['aborted', 'skipped', 'skipped']);
      expect((await session.getEvents()).findLast((event) => 'runId' in event && event.runId === runId)!.seq).toBe(seq);
    });
  });

  test('a message that could not steer does not bar a later one from steering', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');

    await session.send('B', { route: { chat: 'elsewhere' } });
    await session.send('C');
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([['A', 'C'], ['B']]);
    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', 'C', 'B']);
  });

  describe('a full queue', () => {
    const givenFullQueue = async (drop: string) => {
      const session = cluster.createSession();
      await session.ask(`/queue followup cap:2 drop:${drop}`);
      const request = await session.startRunAtModelCall('Running');
      await session.send('Apples');
      await session.send('Bread');
      const drainRequests = async () => {
        session.model.setHandler(replyWithEcho);
        replyWithEcho(request);
        const { statuses } = await session.getOutcome();
        return Object.fromEntries(Object.entries(statuses).filter(([text]) => !text.startsWith('/queue')));
      };
      return { session, drain: drainRequests };
    };

    test('refuses the newcomer by default, and takes it under the same id once there is room', async () => {
      const { session, drain: drainRequests } = await givenFullQueue('new');

      const refusals = [await session.postMessage('Cheese', { id: 'c' }), await session.postMessage('/steer Dates')];

      expect(refusals.map(({ status }) => status)).toEqual([429, 429]);
      expect(await drainRequests()).toEqual({ Running: 'answered', Apples: 'answered', Bread: 'answered' });
      expect((await session.ask('Cheese', { id: 'c' })).reply).toEqual({ text: 're: Cheese' });
    });

    test('never refuses a command or an interrupt', async () => {
      const { session, drain: drainRequests } = await givenFullQueue('new');

      await session.send('/status');
      await session.send('Cheese', { mode: 'interrupt' });

      expect(await drainRequests()).toEqual({
        Running: 'superseded',
        Apples: 'answered',
        Bread: 'answered',
        '/status': 'handled',
        Cheese: 'answered',
      });
    });

    test('drops the oldest under drop:old', async () => {
      const { session, drain: drainRequests } = await givenFullQueue('old');

      await session.send('Cheese');

      expect(await drainRequests()).toEqual({
        Running: 'answered',
        Apples: 'dropped',
        Bread: 'answered',
        Cheese: 'answered',
      });
      expect(session.model.all.at(-1)!.userTexts).toEqual(['Running', 'Bread', 'Cheese']);
    });

    test('puts one summary of the oldest ahead of the next run, without the message that is running', async () => {
      const { session, drain: drainRequests } = await givenFullQueue('summarize');

      await session.send('Cheese');
      await session.send('Dates');

      expect(await drainRequests()).toEqual({
        Running: 'answered',
        Apples: 'summarized',
        Bread: 'summarized',
        Cheese: 'answered',
        Dates: 'answered',
      });
      const { userTexts } = session.model.all.at(-1)!;
      expect(userTexts).toEqual(['Running', expect.stringMatching(/Apples.*Bread/s), 'Cheese', 'Dates']);
      expect(userTexts[1]).not.toContain('Running');
    });

    test('delivers a pending summary once after the drop policy has changed', async () => {
      const { session, drain: drainRequests } = await givenFullQueue('summarize');
      await session.send('Cheese');

      await session.ask('/queue drop:old');
      await session.send('Dates');
      await drainRequests();

      const { userTexts } = session.model.all.at(-1)!;
      expect(userTexts).toEqual(['Running', expect.stringContaining('Apples'), 'Cheese', 'Dates']);
      expect(userTexts[1]).not.toContain('Bread');
    });

    test('admits exactly its cap when both replicas fill it at once', async () => {
      const session = cluster.createSession();
      await session.ask('/queue cap:10');
      await session.startRunAtModelCall('A');

      const answers = await Promise.all(createRange(40).map((index) => session.postMessage(`M${index}`)));

      const statuses = answers.map(({ status }) => status).toSorted((a, b) => a - b);
      expect(statuses).toEqual(createRange(40).map((index) => (index < 10 ? 202 : 429)));
      await session.stop();
    });
  });
});

describe('on one worker with a worker.concurrency of 2', () => {
  const config = { worker: { concurrency: 2 }, messages: { queue: { debounceMs: 0 } } };
  const cluster = useCluster({ workers: 1, config });

  test('further sessions wait for room, and all get it', async () => {
    const sessions = createRange(6).map(() => cluster.createSession());
    const getSortedRequests = () => sessions.flatMap(({ model }) => model.all).toSorted((a, b) => a.at - b.at);
    await Promise.all(sessions.map((session) => session.send('A')));

    const answered = new Set<unknown>();
    for (const expected of [2, 3, 4, 5, 6, 6]) {
      await waitUntil(() => getSortedRequests().length >= expected);
      const views = await Promise.all(sessions.map((session) => session.getView()));
      expect(views.filter((view) => view!.state === 'running')).toHaveLength(expected - answered.size);
      const request = getSortedRequests().find((each) => !answered.has(each))!;
      answered.add(request);
      replyWithEcho(request);
      await sessions.find(({ key }) => key === request.sessionKey)!.waitUntilIdle();
    }
  });

  test('a flooded session takes one place, and a quiet one is answered beside it', async () => {
    const [flooded, quiet] = [cluster.createSession(), cluster.createSession()];
    quiet.model.setHandler(replyWithEcho);
    const request = await flooded.startRunAtModelCall('First');

    const flood = Promise.all(createRange(300).map((index) => flooded.send(`M${index}`, followup)));
    const during = await quiet.ask('A');
    await flood;
    const after = await quiet.ask('B');

    expect([during.reply, after.reply]).toEqual([{ text: 're: A' }, { text: 're: B' }]);
    expect((await flooded.getView())!.waiting).toHaveLength(300);
    flooded.model.setHandler(replyWithEcho);
    replyWithEcho(request);
    expect((await flooded.getOutcome()).runs).toHaveLength(301);
  });

  test('flooded sessions that fill the worker give way to a quiet one between their runs', async () => {
    const [floods, quiet] = [[cluster.createSession(), cluster.createSession()], cluster.createSession()];
    const getSortedRequests = await Promise.all(floods.map((session) => session.startRunAtModelCall('First')));
    await Promise.all(
      floods.flatMap((session) => createRange(100).map((index) => session.send(`M${index}`, followup))),
    );
    await quiet.send('A');

    for (const session of [quiet, ...floods]) session.model.setHandler(replyWithEcho);
    getSortedRequests.forEach(replyWithEcho);
    for (const session of [quiet, ...floods]) await session.waitUntilIdle();

    const floodsEnd = Math.min(...floods.map(({ model }) => model.all[50]!.at));
    expect(quiet.model.all[0]!.at).toBeLessThan(floodsEnd);
  });
});
