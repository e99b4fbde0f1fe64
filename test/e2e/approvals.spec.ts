import { Client } from '#libs/client';
import { ApiClient, getBody, waitUntil, type Session } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const TOKEN = 'an-operator-token-for-approvals';
const KEY = 'a-key-for-the-approval-tests';
const DENIED = 'This call was not run, because a person denied it.';

const postDecision = (session: Session, callId: string, body: object) =>
  session.api.sendRequest('POST', `${session.path}/approvals/${encodeURIComponent(callId)}`, body);

/** Starts a run whose call waits for approval, and that no worker holds any longer. */
async function waitingOn(session: Session, call = { name: 'step', id: 'c1', args: { q: 'x' } }) {
  (await session.startRunAtModelCall('A', { id: 'a' })).callTools(call);
  await session.waitForEvent('run.released');
  return session.waitForEvent('approval.requested');
}

async function answerNextRequest(session: Session) {
  const request = await session.model.takeNext();
  request.sendReply('Done');
  return request;
}

describe('a listed tool', () => {
  const cluster = useCluster({
    apis: 1,
    workers: 1,
    env: { STEERQ_TOKEN: TOKEN },
    config: {
      tools: { approval: ['step', 'rea*'] },
      worker: { concurrency: 1 },
      access: {
        keys: { bot: { secret: KEY, prefix: '' } },
        roles: { manager: { commands: ['approve'] }, customer: { commands: ['status'] }, helper: { tools: ['work'] } },
      },
    },
  });

  const createClientWithToken = (secret: string) =>
    new ApiClient(() => [cluster.api.getNextUrl()], { authorization: `Bearer ${secret}` });

  it('does not apply a repeated decision to a later call with the same id', async () => {
    const session = cluster.createSession();
    await waitingOn(session);
    getBody(await postDecision(session, 'c1', { approve: false }), 200);
    await answerNextRequest(session);
    await session.waitUntilIdle();
    (await session.startRunAtModelCall('B')).callTools({ name: 'step', id: 'c1', args: { q: 'y' } });
    await session.waitForEvent('approval.requested', 2);

    expect((await postDecision(session, 'c1', { approve: false })).status).toBe(409);

    const [{ seq }] = (await session.getView()).approvals;
    getBody(await postDecision(session, 'c1', { approve: false, request: seq }), 200);
    await answerNextRequest(session);
  });

  it('waits without a worker, through restarts, and runs once when approved', async () => {
    const session = cluster.createSession();
    const { seq, runId, expiresAt, at } = await waitingOn(session);
    expect(expiresAt - at).toBe(3_600_000);
    expect((await session.getView()).approvals).toEqual([
      { seq, callId: 'c1', name: 'step', args: { q: 'x' }, expiresAt },
    ]);

    const listed = await session.api.sendRequest('GET', `/v1/sessions?search=${session.key}`);
    expect(listed.body.sessions.map(({ approvals }) => approvals)).toEqual([1]);

    const other = cluster.createSession();
    (await other.startRunAtModelCall('The only place on the only worker is free')).sendReply('Yes');
    await other.waitUntilIdle();
    await Promise.all([cluster.workers[0].kill(), cluster.redis.kill()]);
    await cluster.resetFaults();
    expect(session.tools.all).toEqual([]);

    const client = new Client({ url: cluster.api.getNextUrl(), token: TOKEN }).session(session.key);
    const decided = await client.approve({ callId: 'c1', seq }, { sender: { id: 'u1' } });
    expect(decided).toEqual({
      type: 'approval.decided',
      seq: seq + 2,
      at: expect.any(Number),
      runId,
      callId: 'c1',
      name: 'step',
      request: seq,
      decision: 'approved',
      sender: { id: 'u1' },
    });
    (await session.tools.takeNext()).returnResult('refunded');
    expect((await answerNextRequest(session)).results).toEqual(['refunded']);
    await session.waitUntilIdle();
    expect((await postDecision(session, 'c1', { approve: false })).status).toBe(409);
    expect((await postDecision(session, 'c2', { approve: true })).status).toBe(404);
    expect(session.tools.all).toHaveLength(1);
  });

  it('takes one of two racing decisions', async () => {
    const session = cluster.createSession();
    await waitingOn(session);
    const answers = await Promise.all(
      [1, 2].map(() => postDecision(session, 'c1', { approve: false, reason: 'Too much' })),
    );
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409]);
    expect((await answerNextRequest(session)).results).toEqual([`${DENIED} Their reason: "Too much"`]);
    expect(session.tools.all).toEqual([]);
  });

  it('holds steering until the boundary, and tells its sender why', async () => {
    const session = cluster.createSession();
    const { seq } = await waitingOn(session);
    const steer = await session.send('B');
    const text = `The agent is waiting for approval of step (#${seq}). It gets your message after that.`;
    expect([steer.status, steer.notice]).toEqual(['queued', { text }]);
    expect((await session.ask('!Approve@bot')).notice).toEqual({ text: `Approved step (#${seq}).` });
    (await session.tools.takeNext()).returnResult();
    expect((await answerNextRequest(session)).transcript).toEqual([
      'user: A',
      'assistant: step()',
      'tool: done',
      'user: B',
    ]);
    expect((await session.waitForFinalStatus(steer)).notice).toBeUndefined();
  });

  it('lets the rest of its batch run, asks about no bad call, and keeps the order of results', async () => {
    const session = cluster.createSession();
    const calls = [{ name: 'read', id: 'r' }, 'work', { name: 'read', args: { bad: 1 } }, { name: 'step', id: 's' }];
    (await session.startRunAtModelCall('A')).callTools(...calls);
    (await session.tools.takeNext()).returnResult('worked');
    await session.waitForEvent('run.released');
    expect((await session.getView()).approvals.map(({ callId }) => callId)).toEqual(['r', 's']);
    await session.ask('/deny s');
    await session.ask('/approve');
    (await session.tools.takeNext()).returnResult('was read');
    expect((await answerNextRequest(session)).results).toEqual([
      'was read',
      'worked',
      expect.stringContaining('not run'),
      DENIED,
    ]);
  });

  it('asks anew when the model uses a call id again', async () => {
    const session = cluster.createSession();
    const first = await waitingOn(session);
    await postDecision(session, 'c1', { approve: true });
    (await session.tools.takeNext()).returnResult();
    (await session.model.takeNext()).callTools({ name: 'step', id: 'c1' });
    const second = await session.waitForEvent('approval.requested', 2);
    expect((await postDecision(session, 'c1', { approve: true, request: first.seq })).status).toBe(409);
    expect((await postDecision(session, 'c1', { approve: false, request: second.seq })).status).toBe(200);
    expect((await answerNextRequest(session)).results).toEqual([DENIED]);
  });

  it.each([
    ['/stop', undefined, 'cancelled'],
    ['B', 'interrupt', 'superseded'],
  ])('is denied by %s %s', async (text, mode, status) => {
    const session = cluster.createSession();
    await waitingOn(session);
    await session.send(text, { mode });
    expect((await session.waitForFinalStatus({ id: 'a' })).status).toBe(status);
    expect((await session.waitForEvent('approval.decided')).decision).toBe('cancelled');
    expect((await postDecision(session, 'c1', { approve: true })).status).toBe(409);
    if (mode) await answerNextRequest(session);
    expect(session.tools.all).toEqual([]);
  });

  it('is not decided by a named sender without a role, but by a key that names none', async () => {
    const session = cluster.createSession();
    const keySession = session.withApiClient(createClientWithToken(KEY));
    const sender = { id: 'customer-1' };
    await waitingOn(session);

    for (const from of [keySession, session])
      expect((await from.ask('/approve all', { sender })).notice.text).toContain('Someone else must approve');
    expect((await postDecision(keySession, 'c1', { approve: true, sender })).status).toBe(403);
    await keySession.ask('/deny');

    expect((await answerNextRequest(session)).results).toEqual([DENIED]);
  });

  it('is decided only by those who may', async () => {
    const session = cluster.createSession();
    await waitingOn(session);
    const createBrowserClient = async (sender: object) => {
      const grant = { session: session.key, sender, route: { account: session.key } };
      return session.withApiClient(
        createClientWithToken(
          getBody(await createClientWithToken(KEY).sendRequest('POST', '/v1/tokens', grant), 201).token,
        ),
      );
    };
    const visitor = await createBrowserClient({ id: 'visitor' });

    for (const [from, role] of [[session, 'customer'], [session, 'helper'], [visitor]]) {
      const sender = role && { role };
      expect((await postDecision(from, 'c1', { approve: true, sender })).status).toBe(403);
      expect((await from.ask('/approve', { sender })).notice).toEqual({
        text: 'You are not allowed to decide on this. Someone else must approve it.',
      });
    }
    for (const action of ['pause', 'resume', 'replies']) {
      const body = action === 'replies' ? { text: 'B' } : {};
      expect((await visitor.api.sendRequest('POST', `${session.path}/${action}`, body)).status).toBe(403);
    }
    expect((await postDecision(session, 'c1', { approve: 'yes' })).status).toBe(400);
    expect(
      (await postDecision(await createBrowserClient({ id: 'boss', role: 'manager' }), 'c1', { approve: false })).status,
    ).toBe(200);
    await answerNextRequest(session);
  });
});

describe('with short limits', () => {
  const cluster = useCluster({
    apis: 1,
    workers: 1,
    config: { tools: { approval: ['step'], approvalTimeoutMs: 3000 }, limits: { runMs: 2500 } },
  });

  it("expires as a denial, even if its job is lost, and the wait is not on the run's clock", async () => {
    const session = cluster.createSession();
    const { expiresAt } = await waitingOn(session);
    const jobs = await waitUntil(async () => {
      const keys = await cluster.redis.call('KEYS', '*:approval-*');
      return keys.length > 0 && keys;
    });
    await cluster.redis.call('DEL', ...jobs);

    expect((await answerNextRequest(session)).results).toEqual([
      'This call was not run, because nobody approved it in time.',
    ]);
    const { decision, at } = await session.waitForEvent('approval.decided');
    expect([decision, at >= expiresAt]).toEqual(['expired', true]);
    expect(await session.getOutcome()).toEqual({ runs: [['A']], statuses: { A: 'answered' } });
  });
});
