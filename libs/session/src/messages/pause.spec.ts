import { summarizeEvents, Simulation } from '../testing/simulation.js';
import { getNextRunTime } from './due-messages.js';

describe('a pause', () => {
  const postReply = (session: Simulation, fields = {}) =>
    session.applyCommand({ type: 'reply', reply: { text: 'R', ...fields } });

  it('starts no run in any mode, and persists across /new', () => {
    const session = new Simulation();
    session.applyCommand({ type: 'pause' });
    session.postMessage('/new');
    for (const mode of ['steer', 'followup', 'collect', 'interrupt']) session.postMessage(mode, { mode });
    session.now += 10_000;
    expect([session.claimRun(), getNextRunTime(session.state)]).toEqual([[], undefined]);
    session.applyCommand({ type: 'resume' });
    expect(summarizeEvents(session.claimRun())).toEqual(['run.started interrupt']);
  });

  it('never guesses between routes, and answers one at a time', () => {
    const session = new Simulation();
    session.applyCommand({ type: 'pause' });
    for (const chat of ['a', 'b']) session.postMessage(chat, { route: { chat } });
    expect(() => postReply(session)).toThrow('several routes');
    expect(summarizeEvents(postReply(session, { route: { chat: 'b' } }))).toEqual([
      'operator.replied b',
      'message.settled b answered',
    ]);
    expect([postReply(session)[0].route, postReply(session)[0].route]).toEqual([{ chat: 'a' }, { chat: 'a' }]);
  });
});
