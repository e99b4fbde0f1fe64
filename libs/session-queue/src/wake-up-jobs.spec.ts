import { Simulation } from '../../session/src/testing/simulation.ts';
import { getWakeUpJobs } from './wake-up-jobs.js';

it('wakes no worker for a follow-up while an earlier burst is still being batched', () => {
  const session = new Simulation();
  session.postMessage('A', { sender: { id: 'a' } }, { gatherMs: 2000 });
  session.postMessage('B', { sender: { id: 'b' }, mode: 'followup' });
  expect(getWakeUpJobs('key', session.state).map(({ name, dueAt }) => [name, dueAt - session.now])).toEqual([
    ['start', 2000],
    ['followup', 2000],
  ]);
});
