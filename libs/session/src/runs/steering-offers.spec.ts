import { getNextRunTime } from '../messages/due-messages.js';
import { DEFAULT_SETTINGS } from '../messages/settings.js';
import { summarizeEvents, createRunningSession, Simulation } from '../testing/simulation.js';
import { getOfferableMessages } from './steering-offers.js';

const offerSteering = (session) => session.applyStep({ type: 'offerSteering' });
const closeOffer = (session, messageIds, taken) => session.applyStep({ type: 'closeOffer', messageIds, taken });
const getOfferableIds = ({ state }) => getOfferableMessages(state, state.run).map(({ id }) => id);
const createCapPolicy = (drop) => ({ defaults: { ...DEFAULT_SETTINGS, cap: 1, drop } });

function createOfferedSession() {
  const session = createRunningSession();
  session.postMessage('B');
  offerSteering(session);
  return session;
}

describe('offered steering', () => {
  test('is the mailbox, once, and enters the history only when it is taken', () => {
    const session = createOfferedSession();
    session.postMessage('C');
    session.postMessage('D', { mode: 'followup' });

    expect([summarizeEvents(offerSteering(session)), offerSteering(session), session.history]).toEqual([
      ['steering.offered C'],
      [],
      ['A'],
    ]);
    expect(summarizeEvents(closeOffer(session, ['B'], true))).toEqual(['messages.steered B']);
    expect([closeOffer(session, ['B'], true), session.history]).toEqual([[], ['A', 'B']]);
  });

  test('cannot be edited, withdrawn or dropped, until it is refused', () => {
    const session = createOfferedSession();

    expect(() => session.applyCommand({ type: 'edit', messageId: 'B', text: 'X' })).toThrow('on its way');
    expect(() => session.applyCommand({ type: 'withdraw', messageId: 'B' })).toThrow('on its way');
    expect(summarizeEvents(session.postMessage('C', {}, createCapPolicy('old')))).toEqual(['message.received C']);
    closeOffer(session, ['B'], false);
    expect(summarizeEvents(session.applyCommand({ type: 'withdraw', messageId: 'B' }))).toEqual([
      'message.settled B cancelled',
    ]);
  });

  test('is returned to the mailbox by a resume', () => {
    const session = createOfferedSession();

    session.simulateCrash();

    expect([getOfferableIds(session), closeOffer(session, ['B'], true)]).toEqual([['B'], []]);
  });

  test('is returned to the mailbox by the end of the run, and starts the next', () => {
    const session = createOfferedSession();

    session.applyStep({ type: 'terminate', failure: 'Broken' });

    expect(session.state.waiting[0].offered).toBeUndefined();
    expect(summarizeEvents(session.claimRun())).toEqual(['run.started B']);
  });

  test('stays cancelled after /stop, even if the runtime accepted it', () => {
    const session = createOfferedSession();

    session.postMessage('/stop');

    expect([closeOffer(session, ['B'], true), session.history]).toEqual([[], ['A']]);
  });

  test('never passes a summary of older messages', () => {
    const session = createRunningSession();
    session.postMessage('B');
    session.postMessage('C', {}, createCapPolicy('summarize'));

    expect(offerSteering(session)).toEqual([]);
  });
});

describe('a task', () => {
  test('waits for the run, starts with no debounce, runs alone and takes no steering', () => {
    const session = createRunningSession();
    session.postMessage('/Review  the docs');
    session.sendReply();
    session.postMessage('B');

    expect(getNextRunTime(session.state)).toBe(0);
    expect(summarizeEvents(session.claimRun())).toEqual(['run.started /Review  the docs']);
    expect([session.state.run.task, getOfferableIds(session)]).toEqual([
      { name: 'review', instructions: 'the docs' },
      [],
    ]);
    session.sendReply('findings');
    session.claimRun();
    expect(session.history).toEqual(['A', 'reply', 'findings', 'B']);
  });

  test('that ends without a reply is handled, with a notice', () => {
    const session = new Simulation();
    session.postMessage('/compact');
    session.claimRun();

    const events = session.applyStep({ type: 'finish', notice: 'Compacted.' });

    expect([summarizeEvents(events), events[0].notice]).toEqual([
      ['message.settled /compact handled', 'run.ended completed'],
      'Compacted.',
    ]);
  });

  test('never reaches the model by a summary or an edit', () => {
    const session = createRunningSession();
    session.postMessage('/compact');

    expect(() => session.applyCommand({ type: 'edit', messageId: '/compact', text: 'X' })).toThrow('cannot be edited');
    expect(summarizeEvents(session.postMessage('B', {}, createCapPolicy('summarize')))).toEqual([
      'message.received B',
      'message.settled /compact dropped',
    ]);
  });

  test('needs its right', () => {
    expect(new Simulation().postMessage('/review', {}, { role: { commands: ['stop'] } }).at(-1).notice).toBe(
      'You are not allowed to use /review.',
    );
  });
});
