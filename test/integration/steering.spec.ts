import { DEFAULT_SETTINGS } from '#libs/session';
import { SteeringModule, SteeringService } from '#libs/steering';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const config = { limits: { turns: 2 }, messages: { queue: { debounceMs: 0, debounceMsByChannel: { slow: 600_000 } } } };

let server, worker, api, steering;
beforeAll(async () => {
  server = await RedisServer.start();
  worker = await openEventStore(server.url, { config, imports: [SteeringModule] });
  api = await openEventStore(server.url);
  steering = worker.app.get(SteeringService);
});
afterAll(async () => {
  await Promise.all([worker.close(), api.close()]);
  await server.stop();
});

/** A run on `worker`, whose messages arrive through another process. */
async function startRun(key, route) {
  const session = worker.eventStore.getSession(key);
  const postMessage = (id, fields) =>
    api.eventStore
      .getSession(key)
      .executeCommand({ type: 'receive', message: { id, text: id, route, ...fields }, policy });
  const appendStep = (step) => session.executeCommand({ ...step, owner: 'owner' });
  await postMessage('A');
  await session.executeCommand({ type: 'claim', owner: 'owner', runId: 'run' });
  const recordReply = () => appendStep({ type: 'recordAssistantMessage', text: 'reply', toolCalls: [] });
  const getWaitingIds = () => session.state.waiting.map(({ id }) => id);
  return { session, postMessage, appendStep, recordReply, getWaitingIds };
}

describe('completing a turn', () => {
  it('drains messages that this process has not seen yet, and ends the run once all are answered', async () => {
    const run = await startRun('drain');
    await run.recordReply();
    await run.postMessage('B');
    await run.postMessage('C', { mode: 'followup' });

    expect(await steering.completeTurn(run.appendStep)).toBe(true);
    expect([run.session.state.run.unanswered.map(({ id }) => id), run.getWaitingIds()]).toEqual([['B'], ['C']]);
    await run.recordReply();
    expect(await steering.completeTurn(run.appendStep)).toBe(false);
  });

  it('fails the run at limits.turns', async () => {
    const { appendStep } = await startRun('limit');
    const results = [];
    for (const id of ['first', 'second']) {
      await appendStep({
        type: 'recordAssistantMessage',
        text: '',
        toolCalls: [{ id, name: 'tool', arguments: '{}' }],
      });
      await appendStep({ type: 'finishTool', callId: id, result: { outcome: 'ok', text: '' } });
      results.push(await steering.completeTurn(appendStep));
    }
    expect(results).toEqual([true, false]);
  });
});

describe('offers', () => {
  it('carry a burst together, and leave the mailbox only when accepted', async () => {
    const run = await startRun('offers');
    const offers = steering.createOffers('offers', run.appendStep);
    const received = [];
    using _subscription = offers.subscribeToOffers((offer) => received.push(offer));
    await Promise.all([run.postMessage('B'), run.postMessage('C')]);

    const offer = await waitUntil(() => received[0]);
    expect(offer.entries.map(({ text }) => text.split('\n')[1])).toEqual(['B', 'C']);
    expect(run.getWaitingIds()).toEqual(['B', 'C']);
    await offers.closeOffer(offer, true);
    expect([run.getWaitingIds(), received.length]).toEqual([[], 1]);
  });

  it("wait for the channel's debounce window, unless the session sets its own", async () => {
    const run = await startRun('window', { channel: 'slow' });
    const received = [];
    using _subscription = steering
      .createOffers('window', run.appendStep)
      .subscribeToOffers((offer) => received.push(offer));
    await run.postMessage('B');
    await waitUntil(() => run.getWaitingIds().length === 1);
    await run.postMessage('C');
    await run.postMessage('/queue debounce:0');

    expect((await waitUntil(() => received[0])).messageIds).toEqual(['B', 'C']);
  });

  it('are returned to the mailbox if the runtime unsubscribes while one is being stored', async () => {
    const run = await startRun('unsubscribed');
    const received = [];
    const appendAndUnsubscribe = (step) => {
      subscription[Symbol.dispose]();
      return run.appendStep(step);
    };
    const subscription = steering
      .createOffers('unsubscribed', appendAndUnsubscribe)
      .subscribeToOffers((offer) => received.push(offer));
    await run.postMessage('B');

    await waitUntil(
      async () => (await worker.queries.getEvents('unsubscribed', 0, 10)).at(-1).type === 'steering.refused',
    );
    expect(received).toEqual([]);
  });
});
