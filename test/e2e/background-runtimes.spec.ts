// Events, reminders, tasks and private context on the runtimes that have their own loop.
import { fileURLToPath } from 'node:url';
import { replyWithEcho, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const resolveFixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

const tools = { module: resolveFixture('instructed-tools.mjs'), builtin: ['schedule', 'delegate'] };
const cluster = useCluster({
  config: {
    runtime: { kind: 'codex' },
    tools,
    messages: { queue: { debounceMs: 0 } },
    agents: { loop: { runtime: { kind: 'module', module: resolveFixture('scripted-loop.mjs') }, tools } },
  },
});

describe('on Codex', () => {
  /** Resolves to the next request that has a new message. */
  async function callTool(session, call) {
    (await session.startRunAtModelCall('A')).callTools(call);
    (await session.model.takeNext()).sendReply('Called');
    const request = await session.model.takeNext();
    request.sendReply('Noted');
    return request;
  }

  test("a task's result arrives as an event", async () => {
    const session = cluster.createSession();
    const nextRequest = callTool(session, 'build');
    const call = await session.tools.takeNext();
    await session.waitForEvent('run.ended');
    call.returnResult('built');
    expect((await nextRequest).newTexts).toEqual([expect.stringMatching(/has finished.*\nbuilt$/)]);
  });

  test('each run has its own instructions, and its tools get the private context', async () => {
    const session = cluster.createSession();
    for (const instructions of ['Plan: free', 'Plan: paid']) {
      const tool = await session.startRunAtToolCall('A', { context: { instructions } });
      tool.returnResult();
      const request = await session.model.takeNext();
      request.sendReply('Done');
      await session.waitUntilIdle();

      expect(tool.report.context).toEqual({ instructions });
      expect(JSON.stringify(request.body).match(/Plan: \w+/g)).toEqual([instructions]);
    }
  });

  test('a reminder wakes the agent', async () => {
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A');
    session.model.setHandler((next) => next.sendReply('Noted'));
    const at = new Date(Date.now() + 3000).toISOString();
    request.callTools({ name: 'schedule', args: { action: 'set', at, text: 'Stretch' } });

    await waitUntil(() => session.model.all.at(-1).newTexts.includes('Stretch'));
    expect(await session.getEventsByType('schedule.fired')).toMatchObject([{ dueAt: Date.parse(at) }]);
  });

  test('work is delegated to an agent on another runtime', async () => {
    const request = await callTool(cluster.createSession(), {
      name: 'delegate',
      args: { agent: 'loop', text: 'Research' },
    });
    expect(request.newTexts).toEqual([expect.stringMatching(/has finished.*\nre: Research$/)]);
  });

  test('an event steers a turn, with the context that arrived before it', async () => {
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A');
    await session.send('Context', { wake: false });
    await session.send('Paid', { kind: 'event' });
    await session.waitForEvent('steering.offered');
    first.sendReply('To A');
    const second = await session.model.takeNext();
    replyWithEcho(second);
    expect(second.newTexts).toEqual(['Context', 'Paid']);
  });
});

test("in your own loop, a task's result arrives as an event", async () => {
  const session = cluster.createSession();
  expect((await session.ask('build', { agent: 'loop' })).reply.text).toBe('Started');
  (await session.tools.takeNext()).returnResult('built');
  expect((await session.waitForEvent('assistant.message', 3)).text).toMatch(/^re: Task \w+ \(build\) has finished/);
});

test("your own loop gets the run's instructions and the private context", async () => {
  const context = { instructions: 'Plan: free' };
  const { reply } = await cluster.createSession().ask('privateContext', { agent: 'loop', context });
  expect(JSON.parse(reply.text)).toEqual(['Plan: free', { context, contexts: [{ context }] }]);
});
