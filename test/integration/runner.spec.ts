// The runner on a real log, with a runtime that the test scripts.
import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { jest } from '@jest/globals';
import { AgentRegistry, RunDelayedError, RunFailedError } from '#libs/agent';
import { Timings } from '#libs/config';
import { RunnerModule, RunnerService } from '#libs/runner';
import { DEFAULT_SETTINGS } from '#libs/session';
import { ModelGate } from '../../libs/runner/src/model-gate/model-gate.js';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const reply = { text: 'reply', toolCalls: [] };
const createCall = (id) => ({ id, name: 'unknown_tool', arguments: '{}' });

let server, worker, runner;
beforeAll(async () => {
  server = await RedisServer.start();
  worker = await openEventStore(server.url, { config: { worker: { concurrency: 1 } }, imports: [RunnerModule] });
  runner = worker.app.get(RunnerService);
});
afterAll(async () => {
  await worker.close();
  await server.stop();
});

/** Resolves to the event types of each commit, and to the message's final form. */
async function executeOnRuntime(key, executeRun) {
  worker.app.get(AgentRegistry).getAgent().runtime = { executeRun, close: async () => {} };
  const commits = [];
  worker.eventStore.onCommit((session, { events }) => {
    if (session.key === key) commits.push(events.map(({ type }) => type));
  });
  await Promise.all([
    worker.eventStore.getSession(key).executeCommand({ type: 'receive', message: { id: 'A', text: 'A' }, policy }),
    runner.claimSession(key),
  ]);
  await waitUntil(() => runner.scheduler.canStartNow);
  return { commits, message: await worker.queries.getMessage(key, 'A') };
}

it('stores each recorded step in the commit of the step after it', async () => {
  const { commits } = await executeOnRuntime('commits', async ({ steps }) => {
    const toolCalls = [createCall('c1')];
    steps.recordMessage({ text: '', toolCalls }, toolCalls);
    await steps.flushSteps();
    steps.recordToolResult('c1', { outcome: 'ok', text: 'result' });
    await steps.completeTurn();
    steps.recordMessage(reply);
    await steps.executeToolCalls([]);
    await steps.completeTurn();
  });

  expect(commits).toEqual([
    ['message.received', 'run.started'],
    ['assistant.message', 'tool.started'],
    ['tool.finished', 'turn.ended'],
    ['assistant.message', 'message.settled', 'turn.ended', 'run.ended'],
  ]);
});

it('executes a run outside the asynchronous context that claimed it', async () => {
  const storage = new AsyncLocalStorage();
  const stores = [];
  await storage.run('claimant', () =>
    executeOnRuntime('context', async ({ steps }) => {
      stores.push(storage.getStore());
      steps.recordMessage(reply);
      await steps.completeTurn();
    }),
  );

  expect(stores).toEqual([undefined]);
});

it('aborts the run when a queued step is rejected, before the runtime can act on it', async () => {
  let flushError;
  const { message } = await executeOnRuntime('rejected', async ({ steps }) => {
    steps.recordMessage({ text: '', toolCalls: [createCall('c1'), createCall('c1')] });
    await steps.flushSteps().catch((error) => (flushError = error));
  });

  expect(flushError.message).toMatch(/^Duplicate tool call id "c1"/);
  expect([message.status, message.notice.text]).toEqual(['failed', expect.stringContaining('internal error')]);
});

it.each([
  ['a RunFailedError', new RunFailedError('Out of credit.'), 'Out of credit.'],
  [
    'any other error',
    new Error('secret'),
    "The run failed on an internal error. The worker's log has it. Send /retry to try again.",
  ],
])('tells the sender about %s', async (key, error, notice) => {
  const { message } = await executeOnRuntime(key, () => Promise.reject(error));
  expect([message.status, message.notice.text]).toEqual(['failed', notice]);
});

it("keeps a tenant's slot after a take-over, until the new owner has had time to report its own", async () => {
  const timings = new Timings(0.1);
  const config = { tenants: { '*': { concurrency: 1 } } };
  await using limited = await openEventStore(server.url, { config, timings, imports: [RunnerModule] });
  const [first, second] = ['taken-over', 'next'].map((key) => limited.eventStore.getSession(key));
  const executeRun = async ({ sessionKey, signal, steps }) => {
    if (sessionKey === first.key) return once(signal, 'abort');
    steps.recordMessage(reply);
    await steps.completeTurn();
  };
  limited.app.get(AgentRegistry).getAgent().runtime = { executeRun, close: async () => {} };
  // Otherwise the other worker could be granted these sessions.
  using _otherSlot = runner.scheduler.acquireSlot();
  for (const session of [first, second]) {
    await session.executeCommand({ type: 'receive', message: { id: 'A', text: 'A' }, policy });
    await limited.app.get(RunnerService).enqueueSession(session);
    await waitUntil(() => first.state.run);
  }

  const claim = { type: 'claim', owner: 'other.1', runId: 'unused', expiredOwner: first.state.run.owner };
  const [resumed] = await first.executeCommand(claim);
  await waitUntil(() => second.state.runCount === 1 && !second.state.run);

  expect(second.state.idleSince).toBeGreaterThanOrEqual(resumed.at + timings.runLeaseMs);
});

it("resumes a run in its model's turn although its worker never enqueued it after the delay", async () => {
  using _lostEnqueue = jest.spyOn(ModelGate.prototype, 'enqueueRequest').mockImplementation(() => {});
  const config = { model: { baseUrl: 'http://127.0.0.1:9/v1', name: 'uncalled', limits: { concurrency: 1 } } };
  await using limited = await openEventStore(server.url, {
    config,
    timings: new Timings(0.1),
    imports: [RunnerModule],
  });
  const agents = limited.app.get(AgentRegistry);
  const [endpoint] = agents.getEndpoints();
  const executeRun = async ({ admission, steps }) => {
    using _onlyPermit = await admission.acquirePermit(endpoint, () => 0);
    if (admission.failedAttemptCount === undefined) {
      // It is denied, which selects the queue.
      await admission.acquirePermit(endpoint, () => 0);
      throw new RunDelayedError({ reason: 'rate-limit', isQueued: true, attemptCount: 0 });
    }
    steps.recordMessage(reply);
    await steps.completeTurn();
  };
  agents.getAgent().runtime = { executeRun, close: async () => {} };
  const session = limited.eventStore.getSession('reserved');

  await session.executeCommand({ type: 'receive', message: { id: 'A', text: 'A' }, policy });
  await limited.app.get(RunnerService).claimSession(session.key);
  await waitUntil(() => !session.state.run);

  expect((await limited.queries.getMessage(session.key, 'A')).status).toBe('answered');
});
