import { DEFAULT_SETTINGS } from '../messages/settings.js';
import { getSessionApprovals } from '../approvals/approval.js';
import { createRunningSession, Simulation } from '../testing/simulation.js';
import { getNextRelay } from './relay.js';

const EVENT_POLICY = { getDefaults: () => DEFAULT_SETTINGS, getRoleTools: () => undefined };
const CHAT = { route: { channel: 'telegram', chat: '1' }, via: 'telegram' };

function delegateWork(session, agent = 'writer') {
  session.requestToolCalls('call');
  const action = { type: 'startTask', taskId: 't', timeoutMs: 1000, delegation: { agent, text: 'Work' } };
  const events = session.applyStep({ type: 'executeSessionCall', callId: 'call', action });
  session.completeTurn();
  session.sendReply();
  return events.at(-1).result;
}

/** Each session is the child of the one before it. Every relay is sent twice, as after a crash. */
function sendRelays(sessions) {
  for (let index; (index = sessions.findIndex(({ state }) => getNextRelay(state))) >= 0;) {
    const { seq, toChild, toParent } = getNextRelay(sessions[index].state);
    for (let attempt = 0; attempt < 2; attempt++) {
      if (toChild) sessions[index + 1].applyCommand(toChild.command);
      if (toParent) sessions[index - 1].applyCommand({ type: 'reportTask', report: toParent, policy: EVENT_POLICY });
    }
    sessions[index].applyCommand({ type: 'completeRelay', relaySeq: seq });
  }
}

function createGrandchild(message, policy) {
  const sessions = [createRunningSession(message, policy), new Simulation(), new Simulation()];
  for (const index of [0, 1]) {
    delegateWork(sessions[index]);
    sendRelays(sessions);
    sessions[index + 1].claimRun();
  }
  return sessions;
}

function requestApproval(sessions) {
  const request = { callId: 'c', name: 'refund', args: { amount: 5 } };
  sessions[2].requestToolCalls('c');
  sessions[2].applyStep({ type: 'requestApproval', request, timeoutMs: 1000 });
  sendRelays(sessions);
  return sessions;
}

const getDecisions = (sessions) =>
  sessions.map(({ log }) => log.filter(({ type }) => type === 'approval.decided').map(({ decision }) => decision));

describe("a grandchild's approval request", () => {
  test('is delivered once to the chat that started the work', () => {
    const [root] = requestApproval(createGrandchild(CHAT));
    const [{ seq }] = getSessionApprovals(root.state);
    expect(root.log.filter(({ kind }) => kind === 'approval')).toMatchObject([
      { ...CHAT, request: seq, text: expect.stringContaining(`refund with {"amount":5}. Answer /approve ${seq}`) },
    ]);
  });

  test.each([0, 1, 2])('is decided everywhere by a decision at depth %i', (depth) => {
    const sessions = requestApproval(createGrandchild());
    sessions[depth].postMessage('/approve');
    sendRelays(sessions);
    expect(getDecisions(sessions)).toEqual([['approved'], ['approved'], ['approved']]);
  });

  test('hides its arguments from a sender who may not decide, and ignores their decision', () => {
    const policy = { role: {} };
    const sessions = requestApproval(createGrandchild(CHAT, policy));
    sessions[0].postMessage('/approve', CHAT, policy);
    sendRelays(sessions);
    expect(sessions[0].log.find(({ kind }) => kind === 'approval').text).not.toContain('amount');
    expect(getDecisions(sessions)).toEqual([[], [], []]);
  });

  test('is cancelled with the task', () => {
    const sessions = requestApproval(createGrandchild());
    sessions[0].postMessage('/tasks cancel t');
    sendRelays(sessions);
    expect(getDecisions(sessions.slice(0, 2))).toEqual([['cancelled'], ['cancelled']]);
    expect(sessions[2].state.run.abortReason).toBe('stop');
  });
});

test("work is delegated, at any depth, only to the agents of the sender's key", () => {
  const policy = { keyAgents: ['default', 'writer'] };
  for (const session of [createRunningSession({}, policy), createGrandchild({}, policy)[2]])
    expect(delegateWork(session, 'admin')).toEqual({
      outcome: 'error',
      text: expect.stringContaining('default, writer'),
    });
});

test('a child acts for the sender, and its last real answer and its usage reach the parent', () => {
  const sender = { id: 'u1' };
  const sessions = createGrandchild({ sender });
  const [root, child, grandchild] = sessions;
  expect(grandchild.state.run.unanswered).toMatchObject([{ sender }]);

  const usage = { inputTokens: 7, outputTokens: 3 };
  grandchild.applyStep({ type: 'recordUsage', usage });
  grandchild.sendReply();
  sendRelays(sessions);
  child.claimRun();
  child.sendReply('NO_REPLY');
  sendRelays(sessions);
  expect(root.state).toMatchObject({ waiting: [{ text: expect.stringMatching(/\nreply$/) }], usage: { total: usage } });
});
