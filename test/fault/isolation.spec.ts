// A fault in one session's tool or loop stays in that session.
import { fileURLToPath } from 'node:url';
import { Timings } from '#libs/config';
import { Cluster, replyWithEcho, waitUntil, type Session, type SteerqProcess } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const getFixturePath = (name: string) => fileURLToPath(new URL(`../fixtures/${name}.mjs`, import.meta.url));
const tools = { module: getFixturePath('faulty-tools') };
const TIME_SCALE = 0.4;
const UNHANDLED_ERROR = 'A tool or loop left an error unhandled';

const getLogEntries = ({ processes }: Cluster, message: string, session?: Session) =>
  processes
    .flatMap(({ steerq }) => steerq.output.split('\n').slice(0, -1))
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line))
    .filter((entry) => entry.msg === message && entry.session === session?.key);

async function waitForUnhandledErrors(cluster: Cluster, count: number, session?: Session) {
  await waitUntil(() => getLogEntries(cluster, UNHANDLED_ERROR, session).length >= count);
  return getLogEntries(cluster, UNHANDLED_ERROR, session);
}

describe("a tool's unhandled error", () => {
  const cluster = useCluster({ config: { tools } });

  it('is logged against its call, and other sessions keep their results', async () => {
    const [faulty, otherSession] = [cluster.createSession(), cluster.createSession()];
    const otherCall = await otherSession.startRunAtToolCall('A');
    const [callId] = (await faulty.startRunAtModelCall('A')).callTools('stray');
    faulty.model.setHandler(replyWithEcho);

    const entries = await waitForUnhandledErrors(cluster, 4, faulty);
    otherCall.returnResult('kept');
    const request = await otherSession.model.takeNext();
    request.sendReply('Done');

    expect(entries).toMatchObject(Array(4).fill({ tool: 'stray', callId }));
    expect(new Set(entries.map(({ err }) => err.message))).toEqual(
      new Set(['from a promise', 'null', 'from an emitter', 'from a timer']),
    );
    expect(request.results).toEqual(['kept']);
    expect((await faulty.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect(cluster.processes).toHaveLength(1);
  });

  it('is logged from an abort listener, and from the top level of its module', async () => {
    const session = cluster.createSession();
    await session.startRunAtToolCall('A', {}, 'strayOnAbort');
    await session.stop();

    expect(await waitForUnhandledErrors(cluster, 1, session)).toMatchObject([{ tool: 'strayOnAbort' }]);
    expect(await waitForUnhandledErrors(cluster, 1)).toMatchObject([
      { ...tools, err: { message: 'from the top level' } },
    ]);
  });
});

describe('with an own loop', () => {
  const cluster = new Cluster({ config: { runtime: { kind: 'module', module: getFixturePath('faulty-loop') } } });
  beforeAll(() => cluster.start());
  afterAll(() => cluster.stop());

  it("logs the loop's unhandled errors against its run", async () => {
    const session = cluster.createSession();
    expect((await session.ask('stray')).status).toBe('answered');

    const { runId } = await session.waitForEvent('run.started');
    expect(await waitForUnhandledErrors(cluster, 3, session)).toMatchObject(Array(3).fill({ runId }));
    expect(await cluster.workers[0]!.isReady()).toBe(true);
  });

  it("exits on an error in steerq's own code that the loop has triggered", async () => {
    const [worker] = cluster.workers;
    await Promise.allSettled([cluster.createSession().send('internal')]);

    expect(await worker!.waitForExit()).toEqual({ code: 1, signal: null });
    expect(worker!.output).toMatch(/"level":"fatal".*from steerq/);
  });
});

/** Starts calls to `tool` in new sessions, until one runs on `worker`. The other sessions then finish. */
async function startCallOnWorker(cluster: Cluster, worker: SteerqProcess, tool: string) {
  for (;;) {
    const session = cluster.createSession();
    const call = await session.startRunAtToolCall('A', {}, tool);
    session.model.setHandler(replyWithEcho);
    if (cluster.findWorker(call) === worker) return { session, call };
    call.returnResult();
  }
}

/** Holds a call to `tool`, and another session's call on the same worker. */
async function startFaultyCall(cluster: Cluster, tool: string) {
  const faulty = cluster.createSession();
  const faultyCall = await faulty.startRunAtToolCall('A', { id: 'a' }, tool);
  faulty.model.setHandler(replyWithEcho);
  const worker = cluster.findWorker(faultyCall);
  const { session: otherSession, call: otherCall } = await startCallOnWorker(cluster, worker, 'work');
  return { faulty, faultyCall, worker, otherSession, otherCall };
}

const getToolOutcomes = async (session: Session) =>
  (await session.getEventsByType('tool.finished')).map(({ result }) => result.outcome);

describe('on two workers', () => {
  // The watchdog must connect to Redis within a lease, also on a loaded machine.
  const timeScale = 2 * TIME_SCALE;
  const blockMs = 1.5 * new Timings(timeScale).runLeaseMs;
  const config = {
    tools: { ...tools, timeoutMs: blockMs - 500 },
    worker: { maxBlockMs: blockMs + 1000 },
  };
  const cluster = useCluster({ config, apis: 1, workers: 2, timeScale });

  it.each(['block', 'blockNatively'])('the tool %s costs its worker no run, and is named in the log', async (tool) => {
    const { faulty, faultyCall, worker, otherSession, otherCall } = await startFaultyCall(cluster, tool);
    faultyCall.returnResult(blockMs);
    // The result arrives during the block, and the call's timeout passes before it can be read.
    setImmediate(() => otherCall.returnResult());

    for (const session of [faulty, otherSession]) {
      expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
      expect(await getToolOutcomes(session)).toEqual(['ok']);
      expect(await session.getEventsByType('run.resumed')).toEqual([]);
    }
    const entry = await waitUntil(() => getLogEntries(cluster, 'The event loop is blocked', faulty)[0]);
    expect(entry).toMatchObject({
      tool,
      callId: faultyCall.report.callId,
      stack: expect.stringContaining('faulty-tools'),
    });
    expect(worker.output).not.toContain('Redis is unreachable');
  });

  it.each([
    ['blocks beyond worker.maxBlockMs', 'block'],
    ['calls process.exit', 'exit'],
  ])('a tool that %s fails its own run at once, and no other', async (_, tool) => {
    const { faulty, faultyCall, worker, otherSession } = await startFaultyCall(cluster, tool);
    faultyCall.returnResult(60_000);

    expect(await faulty.waitForFinalStatus({ id: 'a' })).toMatchObject({
      status: 'failed',
      notice: { code: 'crash-limit' },
    });
    expect((await otherSession.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect(await otherSession.getEventsByType('run.resumed')).toMatchObject([{ cause: 'crash', attribution: 'other' }]);
    await worker.kill();
  });
});

describe('a blocked worker', () => {
  const config = { tools, model: { limits: { concurrency: 1 } }, tenants: { '*': { concurrency: 1 } } };
  const cluster = useCluster({ config, timeScale: TIME_SCALE });

  it("keeps its models' permits and its tenants' slots", async () => {
    const session = cluster.createSession();
    const call = await session.startRunAtToolCall('A', {}, 'block');
    const keys = ['steerq:{scheduler:runs}:workers', ...(await cluster.redis.call('KEYS', 'steerq:{model:*:workers'))];
    const getExpiry = async (key: string) => Number(/\b\d{13}\b/.exec((await cluster.redis.call('HVALS', key))[0]));
    call.returnResult(60_000);
    await waitUntil(() => getLogEntries(cluster, 'The event loop is blocked', session)[0]);

    const expiries = await Promise.all(keys.map(getExpiry));
    for (const [index, key] of keys.entries()) await waitUntil(async () => (await getExpiry(key)) > expiries[index]!);
    expect(keys).toHaveLength(2);
    session.model.setHandler(replyWithEcho);
    await cluster.workers[0]!.kill();
  });
});

describe('on one worker that is restarted whenever it dies', () => {
  const cluster = useCluster({ config: { tools }, apis: 1, workers: 1, timeScale: TIME_SCALE });

  it('after two deaths in a row, all calls start again together', async () => {
    const sessions = Array.from({ length: 40 }, () => cluster.createSession());
    const takeNextCalls = () => Promise.all(sessions.map((session) => session.tools.takeNext()));
    let calls = await Promise.all(sessions.map((session) => session.startRunAtToolCall('A', {}, 'read')));
    for (let deathCount = 0; deathCount < 2; deathCount++) {
      await cluster.workers[0]!.kill();
      await cluster.replaceExitedProcesses();
      calls = await takeNextCalls();
    }

    for (const [index, session] of sessions.entries()) {
      const [resumed, started] = [
        await session.waitForEvent('run.resumed', 2),
        await session.waitForEvent('tool.started', 3),
      ];
      expect(started.at - resumed.at).toBeLessThan(1000);
      session.model.setHandler(replyWithEcho);
      calls[index]!.returnResult();
    }
    for (const session of sessions) expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
  });
});
