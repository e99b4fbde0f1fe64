import { replyWithEcho, waitUntil, type Session } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const followup = { mode: 'followup' } as const;
const CLEAN_EXIT = { code: 0, signal: null };
const GRACE_MS = 3000;

const cluster = useCluster({
  apis: 2,
  workers: 2,
  config: { worker: { shutdownGraceMs: GRACE_MS }, messages: { queue: { debounceMs: 20 } } },
});

const getOwnershipChanges = async (session: Session) =>
  (await session.getEvents()).flatMap((event) =>
    event.type === 'run.released' ? 'released' : event.type === 'run.resumed' ? event.cause : [],
  );

test('a running tool finishes, the run is handed over at its boundary, and nine followups run once', async () => {
  const session = cluster.createSession();
  const tool = await session.startRunAtToolCall('A');
  const worker = cluster.findWorker(tool);
  const texts = '123456789'.split('');
  for (const text of texts) await session.send(text, followup);
  await session.send('B');

  const exit = worker.terminate();
  await waitUntil(async () => !(await worker.isReady()));
  tool.returnResult('Kept');
  expect(await exit).toEqual(CLEAN_EXIT);
  session.model.setHandler(replyWithEcho);

  expect((await session.getOutcome()).runs).toEqual([['A', 'B'], ...texts.map((text) => [text])]);
  expect(session.model.all[1]!.transcript).toEqual(['user: A', 'assistant: work()', 'tool: Kept', 'user: B']);
  expect(session.tools.all).toHaveLength(1);
  expect(await getOwnershipChanges(session)).toEqual(['released', 'handover']);
});

test('a tool that outlasts the grace period does not keep the worker, and does not run again', async () => {
  const session = cluster.createSession();
  const tool = await session.startRunAtToolCall('A', {}, 'deaf');
  session.model.setHandler(replyWithEcho);

  expect(await cluster.findWorker(tool).terminate()).toEqual(CLEAN_EXIT);

  expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
  expect(session.model.all[1]!.results).toEqual([expect.stringMatching(/unknown|may have taken effect/)]);
  expect(session.tools.all).toHaveLength(1);
});

test('a model request that hangs is dropped, and another worker asks again', async () => {
  const session = cluster.createSession();
  const tool = await session.startRunAtToolCall('A');
  tool.returnResult();
  const first = await session.model.takeNext();
  first.streamText('Half of an ans');

  expect(await cluster.findWorker(tool).terminate()).toEqual(CLEAN_EXIT);
  const second = await session.model.takeNext();
  second.sendReply('Done');

  expect(second.body).toEqual(first.body);
  expect(await getOwnershipChanges(session)).toEqual(['released', 'handover']);
});

test('with no worker left, a released run can be stopped, and another goes on when a worker starts', async () => {
  const [stopped, kept] = [cluster.createSession(), cluster.createSession()];
  const tools = [await stopped.startRunAtToolCall('A'), await kept.startRunAtToolCall('A')];
  const { workers } = cluster;
  const exits = Promise.all(workers.map((worker) => worker.terminate()));
  for (const worker of workers) await waitUntil(async () => !(await worker.isReady()));
  for (const tool of tools) tool.returnResult();
  await exits;

  await stopped.stop();
  expect((await stopped.getOutcome()).statuses).toEqual({ A: 'cancelled' });
  kept.model.setHandler(replyWithEcho);
  await cluster.resetFaults();

  expect((await kept.getOutcome()).statuses).toEqual({ A: 'answered' });
  expect(stopped.model.all).toHaveLength(1);
});

test('/stop reaches a run on a worker that is shutting down', async () => {
  const session = cluster.createSession();
  const tool = await session.startRunAtToolCall('A');
  const worker = cluster.findWorker(tool);
  const exit = worker.terminate();
  await waitUntil(async () => !(await worker.isReady()));

  await session.stop();

  expect((await session.getOutcome()).statuses).toEqual({ A: 'cancelled' });
  expect((await session.waitForEvent('tool.finished')).result.outcome).toBe('aborted');
  expect(await exit).toEqual(CLEAN_EXIT);
});

test('hand-overs never add up to a failed run', async () => {
  const session = cluster.createSession();
  await session.send('A');

  for (let handOver = 0; handOver < 5; handOver++) {
    (await session.model.takeNext()).callTools('work');
    const tool = await session.tools.takeNext();
    const worker = cluster.findWorker(tool);
    const exit = worker.terminate();
    await waitUntil(async () => !(await worker.isReady()));
    tool.returnResult();
    await exit;
    await cluster.replaceExitedProcesses();
  }
  session.model.setHandler(replyWithEcho);

  expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
  expect(await getOwnershipChanges(session)).toEqual(Array.from({ length: 5 }, () => ['released', 'handover']).flat());
});

test('an API replica exits although a client waits and another follows, and the run goes on', async () => {
  const session = cluster.createSession();
  const replica = cluster.apis[0]!;
  const client = session.withApiClient(cluster.getApiClient(replica));
  const waiting = client.api.sendRequest('POST', `${session.path}/messages?wait=true`, { text: session.key });
  const request = await session.model.takeNext();
  await client.followEvents();

  expect(await replica.terminate()).toEqual(CLEAN_EXIT);
  request.sendReply('Done');

  expect((await waiting).status).toBe(202);
  expect((await session.getOutcome()).statuses).toEqual({ [session.key]: 'answered' });
});

test('a rolling restart under load fails no message and leaves no tool’s outcome unknown', async () => {
  const sessions = Array.from({ length: 12 }, () => cluster.createSession());
  const modes = ['steer', 'followup', 'collect'] as const;
  let restarting = true;
  const runConversation = async (session: Session) => {
    session.model.setHandler((request) =>
      request.results.length ? request.sendReply('Done') : request.callTools('work'),
    );
    session.tools.setHandler((tool) => setTimeout(() => tool.returnResult(), 150));
    const sent: string[] = [];
    while (restarting) {
      const fields = { id: `M${sent.length}`, mode: modes[sent.length % modes.length] };
      // A client repeats a post that its replica did not answer.
      await waitUntil(() => session.send(fields.id, fields).catch(() => false));
      sent.push(fields.id);
      if (fields.mode === 'collect') await waitUntil(() => session.waitForFinalStatus(fields).catch(() => false));
    }
    return sent;
  };
  const conversations = Promise.all(sessions.map(runConversation));
  await waitUntil(() => sessions.every(({ tools }) => tools.all.length));

  const exits = [];
  for (const steerq of [...cluster.workers, ...cluster.apis]) {
    exits.push(await steerq.terminate());
    await cluster.replaceExitedProcesses();
  }
  restarting = false;

  expect(exits).toEqual([CLEAN_EXIT, CLEAN_EXIT, CLEAN_EXIT, CLEAN_EXIT]);
  for (const [index, sent] of (await conversations).entries()) {
    const session = sessions[index]!;
    expect((await session.getOutcome()).statuses).toEqual(Object.fromEntries(sent.map((text) => [text, 'answered'])));
    expect(session.model.all.at(-1)!.userTexts.toSorted()).toEqual(sent.toSorted());
    const results = (await session.getEventsByType('tool.finished')).map(({ callId, result }) => [
      callId,
      result.outcome,
    ]);
    expect(results).toEqual(session.tools.all.map(({ report }) => [report.callId, 'ok']));
  }
  const ownership = (await Promise.all(sessions.map(getOwnershipChanges))).flat();
  expect(new Set(ownership)).toEqual(new Set(['released', 'handover']));
});
