import type { Mode } from '../messages/message.js';
import { INITIAL_STATE, type RunState, type SessionState, type WaitingMessage } from '../state.js';
import { getWaitReason } from './wait-reason.js';

const RUN = { id: 'run1' } as RunState;

function getReason(mode: Mode, state: Partial<SessionState>, fields: Partial<WaitingMessage> = {}) {
  const message = { id: 'A', seq: 1, at: 0, text: 'A', mode, ...fields };
  return getWaitReason({ ...INITIAL_STATE, waiting: [message], ...state }, message);
}

describe('getWaitReason', () => {
  it.each([
    ['steer', 'steering'],
    ['followup', 'debounce'],
    ['collect', 'debounce'],
    ['interrupt', 'priority'],
  ] as const)('gives a %s message during a run the reason %s', (mode, expected) => {
    expect(getReason(mode, { run: RUN })).toBe(expected);
  });

  it('gives priority to a message that arrived at an idle session', () => {
    expect(getReason('followup', {}, { opensRun: true })).toBe('priority');
  });

  it('queues a steer message that the run cannot take', () => {
    expect(getReason('steer', { run: RUN }, { route: { chat: 'other' } })).toBe('queue');
    expect(getReason('steer', { run: { ...RUN, abortReason: 'stop' } })).toBe('queue');
    expect(getReason('steer', {})).toBe('queue');
  });

  it('reports a pause before any other reason', () => {
    expect(getReason('steer', { run: RUN, paused: { replyIds: [] } })).toBe('paused');
    expect(getReason('steer', { paused: { replyIds: [] } }, { opensRun: true })).toBe('paused');
  });
});
