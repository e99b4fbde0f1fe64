import { createRunningSession, Simulation, summarizeEvents } from '../testing/simulation.js';
import { ALL_TOOLS_EXCEPT_SHELL, allowsTool, isGrantSuperset } from './tool-grant.js';

it.each([
  [undefined, ['read', 'shell']],
  [ALL_TOOLS_EXCEPT_SHELL, ['read']],
  [['shell'], ['shell']],
  [[], []],
])('the grant %j allows %j', (grant, expected) => {
  expect(['read', 'shell'].filter((name) => allowsTool(grant, name))).toEqual(expected);
});

it.each([
  [undefined, ALL_TOOLS_EXCEPT_SHELL, true],
  [['!shell'], ALL_TOOLS_EXCEPT_SHELL, true],
  [ALL_TOOLS_EXCEPT_SHELL, ['read'], true],
  [ALL_TOOLS_EXCEPT_SHELL, ['read', 'shell'], false],
  [ALL_TOOLS_EXCEPT_SHELL, undefined, false],
  [['read', '!shell'], ALL_TOOLS_EXCEPT_SHELL, false],
])('%j is a superset of %j: %s', (grant, other, expected) => {
  expect(isGrantSuperset(grant, other)).toBe(expected);
});

describe('the shell', () => {
  const granted = { hasWorkspace: () => true };
  const ungranted = { ...granted, role: {} };

  it.each([
    [{}, ALL_TOOLS_EXCEPT_SHELL],
    [{ hasExplicitGrant: true }, undefined],
    [{ tools: ['shell'] }, ['shell']],
    [{ tools: ['read'], hasExplicitGrant: true }, ['read']],
  ])('for the role %j follows from the grant %j, in a review too', (role, expected) => {
    const grants = ['A', '/review'].map((text) => createRunningSession({ text }, { ...granted, role }).state.run.tools);
    expect(grants).toEqual([expected, expected]);
  });

  it('is not reached by steering or collecting without a grant', () => {
    const session = createRunningSession({}, granted);
    session.postMessage('B', { mode: 'collect' }, granted);
    session.postMessage('C', { mode: 'collect' }, ungranted);
    session.postMessage('/steer D', { id: 'D' }, ungranted);
    session.now += 500;
    session.sendReply();
    const events = [1, 2].flatMap(() => [...session.claimRun(), ...session.sendReply()]);
    expect(summarizeEvents(events.filter(({ messageIds }) => messageIds))).toEqual([
      'run.started B',
      'run.started C',
      'messages.steered D',
    ]);
  });

  it("is not reached by joining the same sender's burst without a grant", () => {
    const session = new Simulation();
    session.postMessage('A', {}, { ...granted, gatherMs: 100 });
    session.postMessage('B', {}, { ...ungranted, gatherMs: 100 });
    session.now += 100;
    expect(summarizeEvents(session.claimRun())).toEqual(['run.started A']);
  });

  it.each([
    ['coder', 'run.ended completed'],
    ['support', 'messages.steered B'],
  ])("splits steering only if the session's agent has a workspace: %s", (requested, expected) => {
    const hasWorkspace = (agent: string) => agent === 'coder';
    const session = createRunningSession({}, { hasWorkspace, agent: { requested } });
    session.postMessage('B', {}, { hasWorkspace, role: {}, agent: { fallback: 'default' } });
    expect(summarizeEvents(session.sendReply()).at(-1)).toBe(expected);
  });
});
