import { Simulation } from '../testing/simulation.js';
import { CallTimer } from './timing.js';

/** Applies each step a second after the previous one, and lists the completed calls with their seconds. */
function measureCalls(...steps) {
  const session = new Simulation();
  session.postMessage('A');
  session.claimRun();
  for (const step of steps) {
    session.now += 1000;
    step(session);
  }
  const timer = new CallTimer();
  return session.log.flatMap((event) => {
    const call = timer.recordEvent(event);
    return call === undefined ? [] : [`${event.type} ${(event.at - call.startedAt) / 1000}`];
  });
}

const startTool = (callId) => (session) => session.applyStep({ type: 'startTool', callId });
const failRun = (session) => session.applyStep({ type: 'terminate', failure: 'It broke.' });

it('times each call that ran once, and an out-of-order result by its `tool.returned`', () => {
  expect(
    measureCalls(
      (session) => session.requestToolCalls('a', 'b', 'refused'),
      startTool('a'),
      startTool('b'),
      (session) => session.finishTool('b'),
      (session) => session.finishTool('refused'),
      (session) => session.finishTool('a'),
      (session) => session.completeTurn(),
      (session) => session.requestToolCalls(),
      (session) => session.completeTurn(),
    ),
  ).toEqual(['assistant.message 1', 'tool.returned 1', 'tool.finished 4', 'assistant.message 1']);
});

it('times a model call that failed', () => {
  expect(measureCalls(failRun)).toEqual(['run.ended 1']);
});

it('reports no model call in a run that ends during its tools', () => {
  expect(measureCalls((session) => session.requestToolCalls('a'), startTool('a'), failRun)).toEqual([
    'assistant.message 1',
    'tool.finished 1',
  ]);
});
