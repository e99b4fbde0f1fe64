import { CommandRejectedError } from '../errors.js';
import { summarizeEvents, createRunningSession, POLICY, type Simulation } from '../testing/simulation.js';
import { describeApprovalRequest } from './approval.js';
import { getSuspension } from '../runs/suspension.js';

/** A released run whose calls wait for a second. Their requests are numbered from 4. */
function createAwaitingSession(...ids: string[]) {
  const session = createRunningSession();
  session.requestToolCalls(...ids);
  for (const callId of ids) {
    session.applyStep({ type: 'requestApproval', request: { callId, name: 'tool', args: {} }, timeoutMs: 1000 });
  }
  session.applyStep({ type: 'release' });
  return session;
}

const getDecisions = ({ log }: Simulation) =>
  log.flatMap((event) => (event.type === 'approval.decided' ? `${event.callId} ${event.decision}` : []));

describe('an approval', () => {
  it('keeps its run from every worker until all of the batch is decided', () => {
    const session = createAwaitingSession('x', 'y');
    session.postMessage('/approve x');
    expect([session.claimRun(), getSuspension(session.state.run).until]).toEqual([[], session.now + 1000]);
    session.postMessage('/deny');
    expect(summarizeEvents(session.claimRun())).toEqual(['run.resumed approval']);
    expect(summarizeEvents(session.applyStep({ type: 'startTool', callId: 'x' }))).toEqual(['tool.started x']);
    expect(() => session.applyStep({ type: 'startTool', callId: 'y' })).toThrow('not been approved');
  });

  it('cannot be given once it is past its expiry, even if no worker has recorded it', () => {
    const session = createAwaitingSession('x');
    session.now += 1000;
    const decision = { callId: 'x', approve: true };
    expect(() => session.applyCommand({ type: 'decideApproval', decision, role: POLICY.role })).toThrow(
      CommandRejectedError,
    );
    session.claimRun();
    expect(getDecisions(session)).toEqual(['x expired']);
  });

  it.each([
    ['/approve', [], 'Waiting for approval: tool (#4), tool (#5). Say which, as in /approve 4 or /approve all.'],
    ['/deny it', [], 'Waiting for approval: tool (#4), tool (#5). Say which, as in /deny 4 or /deny all.'],
    [' /APPROVE  #5\r\n', ['y approved'], 'Approved tool (#5).'],
    ['!deny All too\nmuch', ['x denied', 'y denied'], 'Denied tool (#4), tool (#5).'],
  ])('parses %j', (text, decided, notice) => {
    const session = createAwaitingSession('x', 'y');
    expect([session.postMessage(text).at(-1).notice, getDecisions(session)]).toEqual([notice, decided]);
  });

  it.each(['/approve 4 only if it is under 50', '/approve all but the second'])('is not given by %j', (text) => {
    const session = createAwaitingSession('x', 'y');
    expect([session.postMessage(text).at(-1).notice, getDecisions(session)]).toEqual([
      expect.stringContaining('Say which'),
      [],
    ]);
  });

  it.each([
    [{}, false],
    [{ tools: ['tool'] }, false],
    [{ hasExplicitGrant: true }, true],
    [{ hasExplicitGrant: true, tools: ['other'] }, false],
    [{ hasExplicitGrant: true, commands: ['stop'] }, false],
    [{ commands: ['approve'], tools: [] }, true],
  ])('may be decided by the role %j: %s', (role, isAllowed) => {
    const session = createAwaitingSession('x');
    session.postMessage('/approve all', {}, { role });
    expect(getDecisions(session)).toEqual(isAllowed ? ['x approved'] : []);
  });

  it.each(['/approve', '/deny 4'])('refuses %s without a grant, and says that someone else must approve', (text) => {
    expect(createAwaitingSession('x', 'y').postMessage(text, {}, { role: {} }).at(-1).notice).toBe(
      'You are not allowed to decide on this. Someone else must approve it.',
    );
  });

  describe('that is delivered', () => {
    const here = { via: 'bot', route: { chat: 'here' } };
    const ungranted = { role: {} };
    const requestApproval = (session: Simulation) =>
      session
        .applyStep({ type: 'requestApproval', request: { callId: 'x', name: 'pay', args: 'secret' }, timeoutMs: 1 })
        .at(-1);

    it.each([
      ['here', undefined, /^The agent asks to use pay with "secret"\. Answer/],
      ['there', true, /^The agent asks to use pay \(#\d+\)\. Someone else must approve it\.$/],
    ])("asks only if a sender on the run's route may decide: the approver is %s", (chat, cannotApprove, text) => {
      const session = createRunningSession(here, ungranted);
      session.requestToolCalls('c1');
      session.postMessage('/steer B', { ...here, route: { chat } });
      session.finishTool('c1');
      session.completeTurn();
      const delivery = requestApproval(session);
      expect([delivery.kind, delivery.request, delivery.cannotApprove]).toEqual([
        'approval',
        delivery.seq - 1,
        cannotApprove,
      ]);
      expect(delivery.text).toMatch(text);
    });

    it('is the only reason to record that a sender cannot approve', () => {
      const flags = [here, {}].map((fields) => createRunningSession(fields, ungranted).log[0].cannotApprove);
      expect(flags).toEqual([true, undefined]);
    });
  });

  it('cannot be shared by two calls with one id', () => {
    expect(() => createRunningSession().requestToolCalls('x', 'y', 'x')).toThrow('Duplicate tool call id "x"');
  });

  it('holds only for the tool and the arguments that people were shown', () => {
    const session = createRunningSession();
    const requestApproval = (name: string, amount: number) =>
      summarizeEvents(
        session.applyStep({
          type: 'requestApproval',
          request: { callId: 'x', name, args: { amount } },
          timeoutMs: 1000,
        }),
      );
    requestApproval('refund', 5);
    session.postMessage('/approve');
    expect(requestApproval('refund', 5)).toEqual([]);
    expect(requestApproval('refund', 5000)).toEqual(['approval.requested x']);
    expect(requestApproval('pay', 5000)).toEqual(['approval.decided x', 'approval.requested x']);
    expect(getDecisions(session)).toEqual(['x approved', 'x cancelled']);
    expect(session.state.run.approvals.map(({ name, decision }) => [name, decision])).toEqual([['pay', undefined]]);
  });

  it('is described with a warning if its arguments are truncated', () => {
    const text = describeApprovalRequest({ seq: 7, name: 'mail', args: 'a'.repeat(2000) });
    expect(text.slice(-80)).toMatch(/a… \(only the start of 2002 characters\)\. Answer \/approve 7 or \/deny 7\.$/);
  });
});
