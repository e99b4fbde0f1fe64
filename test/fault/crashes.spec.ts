import { setTimeout as sleep } from 'node:timers/promises';
import { Timings } from '#libs/config';
import { replyWithEcho, waitUntil, type Session, type SteerqProcess } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const followup = { mode: 'followup' } as const;
const config = { messages: { queue: { debounceMs: 20 } } };
const TIME_SCALE = 0.5;
const LEASE_MS = new Timings(TIME_SCALE).runLeaseMs;

const getResumeCauses = async (session: Session) =>
  (await session.getEventsByType('run.resumed')).map(({ cause }) => cause);

describe('on two workers', () => {
  const cluster = useCluster({ config, proxied: true, apis: 1, workers: 2, timeScale: TIME_SCALE });

  /** Starts a run and holds it in its second model request, on a worker that its tool has named. */
  async function givenThinkingWorker(session: Session) {
    const tool = await session.startRunAtToolCall('A');
    tool.returnResult();
    return { worker: cluster.findWorker(tool), request: await session.model.takeNext() };
  }

  test('nine followups that wait behind a killed worker all run once, in order', async () => {
    const session = cluster.createSession();
    const { worker, request } = await givenThinkingWorker(session);
    const texts = '123456789'.split('');
    for (const text of texts) await session.send(text, followup);
    request.streamText('Half of an ans');

    await worker.kill();
    session.model.setHandler(replyWithEcho);

    expect((await session.getOutcome()).runs).toEqual(['A', ...texts].map((text) => [text]));
    expect(session.model.all[2]!.body).toEqual(request.body);
    expect(session.model.all.slice(3).map(({ newTexts }) => newTexts)).toEqual(texts.map((text) => [text]));
    expect(session.tools.all).toHaveLength(1);
    expect(await getResumeCauses(session)).toEqual(['crash']);
  });

  test('after a kill during a batch, only the idempotent call runs again and no result is lost', async () => {
    const session = cluster.createSession();
    const createCall = (name: string, q: string) => ({ name, args: { q } });
    const getToolRuns = (q: string) =>
      session.tools.all.filter(({ report }) => JSON.stringify(report.args).includes(q));
    const batch = [
      createCall('work', 'early'),
      createCall('work', 'cut'),
      createCall('read', 'again'),
      createCall('work', 'ahead'),
    ];
    (await session.startRunAtModelCall('A')).callTools(...batch, createCall('step', 'unstarted'));
    await waitUntil(() => session.tools.all.length === batch.length);
    getToolRuns('early')[0]!.returnResult('early');
    getToolRuns('ahead')[0]!.returnResult('ahead');
    await Promise.all([session.waitForEvent('tool.finished'), session.waitForEvent('tool.returned')]);
    await session.send('B');

    await cluster.findWorker(getToolRuns('cut')[0]!).kill();
    (await waitUntil(() => getToolRuns('again')[1])).returnResult('again');
    (await waitUntil(() => getToolRuns('unstarted')[0])).returnResult('unstarted');
    const request = await session.model.takeNext();
    request.sendReply('Done');

    expect(request.results).toEqual(['early', expect.stringMatching(/unknown/), 'again', 'ahead', 'unstarted']);
    expect(session.tools.all).toHaveLength(6);
    expect(await session.getOutcome()).toEqual({ runs: [['A', 'B']], statuses: { A: 'answered', B: 'answered' } });
  });

  test('a run that is stopped while its worker is dead ends without another step', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A', {}, 'read');
    session.model.setHandler(replyWithEcho);

    await cluster.findWorker(tool).kill();
    await session.stop();
    await session.send('B');

    expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'cancelled', B: 'answered' } });
    expect([session.tools.all.length, session.model.all.length]).toEqual([1, 2]);
  });

  test('a healthy tool that outlasts its lease three times keeps its run, and B keeps waiting', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    await session.send('B', followup);
    const before = await session.getEvents();

    await sleep(3 * LEASE_MS);
    expect(await session.getEvents()).toEqual(before);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect(await session.getOutcome()).toEqual({ runs: [['A'], ['B']], statuses: { A: 'answered', B: 'answered' } });
  });

  describe.each([
    ['frozen', (worker: SteerqProcess) => worker.suspendProcess()],
    ['partitioned', (worker: SteerqProcess) => worker.redisProxy.dropTraffic()],
  ])('a worker that was %s until another took over', (_, isolate) => {
    /** Lets the worker come back and finish whatever it does, so that its silence can be checked. */
    async function bringBack(worker: SteerqProcess) {
      await cluster.resetFaults();
      expect(await worker.terminate()).toEqual({ code: 0, signal: null });
    }

    test('starts no tool that its model asked for meanwhile', async () => {
      const session = cluster.createSession();
      const { worker, request: stale } = await givenThinkingWorker(session);

      isolate(worker);
      const resumed = await session.model.takeNext();
      const before = await session.getEvents();
      stale.callTools('deaf');
      await bringBack(worker);

      expect(await session.getEvents()).toEqual(before);
      expect(session.tools.all).toHaveLength(1);
      resumed.sendReply('From the new owner');
      expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
    });

    test('starts no tool whose `tool.started` it hears of only afterwards', async () => {
      const session = cluster.createSession();
      const { worker, request } = await givenThinkingWorker(session);
      worker.redisProxy.pauseReplies();
      request.callTools('deaf');
      await session.waitForEvent('tool.started', 2);

      isolate(worker);
      // Otherwise the news of the take-over would reach it along with the late reply.
      await cluster.redis.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
      const resumed = await session.model.takeNext();
      await bringBack(worker);

      expect(session.tools.all).toHaveLength(1);
      expect(resumed.results).toEqual([expect.stringMatching(/unknown/)]);
      resumed.sendReply('From the new owner');
    });

    test('records no late result and asks the model nothing', async () => {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');
      const worker = cluster.findWorker(tool);

      isolate(worker);
      const resumed = await session.model.takeNext();
      const before = await session.getEvents();
      tool.returnResult('Late');
      await bringBack(worker);

      expect(await session.getEvents()).toEqual(before);
      expect(session.model.all).toHaveLength(2);
      expect(resumed.results).toEqual([expect.stringMatching(/unknown/)]);
      resumed.sendReply('From the new owner');
    });
  });

  test('after every process is killed, accepted messages run and a stopped one does not', async () => {
    const [debouncing, stopped, unstarted] = [
      cluster.createSession(),
      cluster.createSession(),
      cluster.createSession(),
    ];
    for (const session of [debouncing, stopped]) {
      const request = await session.startRunAtModelCall('A', { id: 'a' });
      await session.send('/queue followup debounce:2s B');
      session.model.setHandler(replyWithEcho);
      replyWithEcho(request);
      await session.waitForFinalStatus({ id: 'a' });
    }
    await stopped.stop();
    await Promise.all(cluster.workers.map((worker) => worker.kill()));
    await unstarted.send('A');
    unstarted.model.setHandler(replyWithEcho);

    await Promise.all(cluster.apis.map((api) => api.kill()));
    await cluster.resetFaults();

    const getStatuses = async (session: Session) => Object.values((await session.getOutcome()).statuses);
    expect(await getStatuses(debouncing)).toEqual(['answered', 'answered']);
    expect(await getStatuses(unstarted)).toEqual(['answered']);
    await sleep(Math.max(0, (await stopped.waitForEvent('message.received', 2)).at + 2500 - Date.now()));
    expect(await getStatuses(stopped)).toEqual(['answered', 'cancelled']);
    expect(stopped.model.all).toHaveLength(1);
  });
});

describe('on one worker that is restarted whenever it dies', () => {
  const cluster = useCluster({ config, apis: 1, workers: 1, timeScale: TIME_SCALE });

  test('a message that kills its worker every time fails, and takes no other session with it', async () => {
    const [poisoned, thinking, reading] = [cluster.createSession(), cluster.createSession(), cluster.createSession()];
    const countExitedProcesses = () => cluster.processes.filter(({ steerq }) => steerq.exit).length;
    await thinking.startRunAtModelCall('A');
    await reading.startRunAtToolCall('A', {}, 'read');
    // Until then it looks as guilty as the call that kills.
    reading.tools.setHandler((tool) => countExitedProcesses() >= 2 && tool.returnResult());
    reading.model.setHandler(replyWithEcho);

    const request = await poisoned.startRunAtModelCall('Poison', { id: 'poison' });
    await poisoned.send('B', followup);
    poisoned.model.setHandler(replyWithEcho);
    request.callTools('crash');
    const hasFailed = async () => {
      await cluster.replaceExitedProcesses().catch(() => 'It was killed before it listened.');
      return (await poisoned.getMessage({ id: 'poison' })).status === 'failed';
    };
    await waitUntil(hasFailed, { timeoutMs: 70_000 });
    thinking.model.setHandler(replyWithEcho);

    expect(countExitedProcesses()).toBe(5);
    expect((await poisoned.getMessage({ id: 'poison' })).notice!.text).toMatch(/worker|crash/);
    expect((await poisoned.getOutcome()).statuses).toEqual({ Poison: 'failed', B: 'answered' });
    expect((await thinking.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect((await reading.getOutcome()).statuses).toEqual({ A: 'answered' });
  }, 90_000);
});
