import { replyWithEcho, isProcessAlive, waitUntil, type Session } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';

const followup = { mode: 'followup' } as const;
const DEFAULTS = { mode: 'steer', debounceMs: 20, cap: 500, drop: 'new' };

const cluster = useCluster({
  apis: 1,
  workers: 2,
  config: {
    messages: { queue: { debounceMs: DEFAULTS.debounceMs } },
    access: { roles: { guest: { commands: ['queue', 'new'] } } },
  },
});

const getCommandNotice = async (session: Session, command: string) => {
  const { status, notice } = await session.ask(command);
  expect(status).toBe('handled');
  return notice!.text;
};
const getSettings = async (session: Session) => (await session.getView())!.settings;

describe('what counts as a command', () => {
  test.each(['/status', '!status', '/STATUS', '/status@my_bot', ' /Status \r\n'])('%j does', async (text) => {
    const session = cluster.createSession();

    expect(await getCommandNotice(session, text)).toMatch(/idle|nothing/i);
    expect((await session.getOutcome()).runs).toEqual([]);
  });

  test.each([
    ['/reset my password', {}],
    ['/stop the presses', {}],
    ['/stopped', {}],
    ['/etc/hosts is missing', {}],
    ['please /stop', {}],
    ['/stop', { commands: false }],
  ])('%j with %j is ordinary text', async (text, fields) => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);

    expect((await session.ask(text, fields)).reply).toEqual({ text: `re: ${text}` });
  });

  test('a command acts mid-run and never reaches the model', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    await session.send('B', followup);

    expect(await getCommandNotice(session, '/status')).toMatch(/running.*\d.*1 (message )?(is )?wait/is);
    expect(await getCommandNotice(session, '/queue')).toMatch(/steer.*20 ?ms.*500.*new.*1/s);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();
    await session.waitUntilIdle();

    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', 'B']);
  });
});

describe('/queue', () => {
  test.each([
    [
      '/queue collect debounce:2s cap:25 drop:summarize',
      { mode: 'collect', debounceMs: 2000, cap: 25, drop: 'summarize' },
    ],
    ['/queue cap:3', { cap: 3 }],
    ['!Queue drop=oldest debounce=1m30s follow-ups', { mode: 'followup', debounceMs: 90_000, drop: 'old' }],
    ['/queue coalesce debounce:0.5s drop:summary', { mode: 'collect', debounceMs: 500, drop: 'summarize' }],
    ['/queue abort debounce:10m cap:10000', { mode: 'interrupt', debounceMs: 600_000, cap: 10_000 }],
  ])('%s sets this session’s settings and no other’s', async (command, settings) => {
    const [session, other] = [cluster.createSession(), cluster.createSession()];

    await getCommandNotice(session, command);
    await getCommandNotice(other, '/queue');

    expect(await getSettings(session)).toEqual({ ...DEFAULTS, ...settings });
    expect(await getSettings(other)).toEqual(DEFAULTS);
  });

  test.each([
    ['/queue sideways', /steer.*followup.*collect.*interrupt/],
    ['/queue collect debounce:11m', /10 ?m/],
    ['/queue collect cap:10001', /10,?000/],
    ['/queue collect drop:all', /summarize/],
    ['/queue collect colour:red', /debounce.*cap.*drop/],
  ])('%s changes nothing and names what is allowed', async (command, allowed) => {
    const session = cluster.createSession();

    expect(await getCommandNotice(session, command)).toMatch(allowed);
    expect(await getSettings(session)).toEqual(DEFAULTS);
  });

  test.each(['reset', 'default', 'clear'])('%s clears the settings', async (word) => {
    const session = cluster.createSession();
    await getCommandNotice(session, '/queue collect cap:2');

    await getCommandNotice(session, `/queue ${word}`);

    expect(await getSettings(session)).toEqual(DEFAULTS);
  });

  test('applies to the messages that arrive later', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');

    await session.send('B');
    await getCommandNotice(session, '/queue collect');
    await session.send('C');
    await session.send('D');
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([
      ['A', 'B'],
      ['C', 'D'],
    ]);
  });

  test('with text sends one message in that mode, and the settings stay', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');

    const b = await session.send('/queue followup debounce:0 B, later');
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.waitForFinalStatus(b)).reply).toEqual({ text: 're: B, later' });
    expect((await session.getOutcome()).runs).toEqual([['A'], [b.text]]);
    expect(await getSettings(session)).toEqual(DEFAULTS);
  });
});

describe('/steer', () => {
  test.each(['/steer', '/tell'])('%s joins the run whatever the session’s mode', async (command) => {
    const session = cluster.createSession();
    await getCommandNotice(session, '/queue followup');
    const tool = await session.startRunAtToolCall('A');

    const b = await session.send(`${command} B`);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.waitForFinalStatus(b)).reply).toEqual({ text: 're: B' });
    expect((await session.getOutcome()).runs).toEqual([['A', b.text]]);
  });

  test('joins from another route, whose sender is told where the answer went', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');

    const b = await session.send('/steer B', { route: { chat: 'elsewhere' } });
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    const { status, notice } = await session.waitForFinalStatus(b);
    expect([status, notice]).toEqual(['answered', { text: expect.stringMatching(/answer/i) }]);
    expect((await session.getOutcome()).runs).toEqual([['A', b.text]]);
  });

  test('starts a run on an idle session', async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);

    expect((await session.ask('/steer A')).reply).toEqual({ text: 're: A' });
  });

  test('shows its usage without text', async () => {
    expect(await getCommandNotice(cluster.createSession(), '/steer')).toMatch(/\/steer \S/);
  });
});

describe('/stop', () => {
  test('aborts the run from any route and cancels what waited, which never reaches the model', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    await session.send('B');
    await session.send('C', followup);
    await session.send('D', { mode: 'collect' });

    await session.ask('/stop', { route: { chat: 'elsewhere' } });
    await waitUntil(() => tool.isAborted);
    session.model.setHandler(replyWithEcho);
    await session.ask('E');

    expect(await session.getOutcome()).toEqual({
      runs: [['A'], ['E']],
      statuses: { A: 'cancelled', B: 'cancelled', C: 'cancelled', D: 'cancelled', '/stop': 'handled', E: 'answered' },
    });
    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', 'E']);
  });

  test('also cancels a run that an interrupt is already aborting', async () => {
    const session = cluster.createSession();
    const worker = cluster.findWorker(await session.startRunAtToolCall('A'));
    session.model.setHandler(replyWithEcho);

    worker.suspendProcess();
    await session.send('B', { mode: 'interrupt' });
    await session.send('C', { mode: 'interrupt' });
    await session.send('/stop');
    worker.resumeProcess();
    await session.ask('D');

    expect((await session.getOutcome()).runs).toEqual([['A'], ['D']]);
    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', 'D']);
  });

  test('posted again with its id does not stop a later run', async () => {
    const session = cluster.createSession();
    await session.ask('/stop', { id: 'stop-1' });
    const request = await session.startRunAtModelCall('A');

    await session.ask('/stop', { id: 'stop-1' });
    replyWithEcho(request);

    expect((await session.getOutcome()).statuses).toEqual({ '/stop': 'handled', A: 'answered' });
  });

  test.each([
    ['the command', (session: Session) => session.send('/stop')],
    ['the API', (session: Session) => session.stop()],
    ['an interrupt', (session: Session) => session.send('B', { mode: 'interrupt' })],
  ])('a tool’s child process ends when the run is stopped by %s', async (_, stop) => {
    const session = cluster.createSession();
    const childPid = (await session.startRunAtToolCall('A', {}, 'spawn')).report.childPid!;
    expect(isProcessAlive(childPid)).toBe(true);
    session.model.setHandler(replyWithEcho);

    await stop(session);

    await waitUntil(() => !isProcessAlive(childPid));
    expect((await session.waitForEvent('tool.finished')).result.outcome).toBe('aborted');
    expect((await session.waitForEvent('run.ended')).outcome).toBe('aborted');
  });
});

describe.each(['/new', '/reset'])('%s', (command) => {
  test('stops the run and starts an empty history under the same key', async () => {
    const session = cluster.createSession();
    await session.startRunAtToolCall('A');
    await session.send('B', followup);

    await getCommandNotice(session, command);
    cluster.model.resetHistory(session.key);
    const request = await session.startRunAtModelCall('C');
    replyWithEcho(request);

    expect(request.transcript).toEqual(['user: C']);
    expect((await session.getOutcome()).statuses).toEqual({
      A: 'cancelled',
      B: 'cancelled',
      [command]: 'handled',
      C: 'answered',
    });
  });
});

describe('a sender without the right to /stop', () => {
  const guest = { sender: { id: 'guest-1', role: 'guest' } };

  test.each(['/queue followup cap:1 drop:old hello', '/new', '/queue cap:1 drop:old'])(
    'is refused %s, and the others’ work is answered',
    async (command) => {
      const session = cluster.createSession();
      const request = await session.startRunAtModelCall('A');
      await session.send('B', followup);

      const { id } = await session.send(command, guest);
      session.model.setHandler(replyWithEcho);
      replyWithEcho(request);

      expect((await session.getOutcome()).statuses).toEqual({ A: 'answered', B: 'answered', [command]: 'handled' });
      expect((await session.getMessage({ id })).notice!.text).toContain('takes the right to /stop');
      expect(await getSettings(session)).toEqual(DEFAULTS);
    },
  );

  test('steers another sender’s run where the session’s mode is interrupt', async () => {
    const session = cluster.createSession();
    await getCommandNotice(session, '/queue interrupt');
    const tool = await session.startRunAtToolCall('A');

    await session.send('B', guest);
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect((await session.getOutcome()).runs).toEqual([['A', 'B']]);
  });
});

describe('editing and withdrawing', () => {
  test('the model gets the edited text, and nothing that was withdrawn', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall('A');
    const [b, c] = [await session.send('B'), await session.send('C')];
    const [d, e] = [await session.send('D', followup), await session.send('E', followup)];

    const answers = [
      await session.edit(b, 'B2'),
      await session.withdraw(c),
      await session.withdraw(d),
      await session.edit(e, 'E2'),
    ];
    session.model.setHandler(replyWithEcho);
    tool.returnResult();

    expect(answers.map(({ status, body }) => [status, body.text, body.status])).toEqual([
      [200, 'B2', 'queued'],
      [200, 'C', 'cancelled'],
      [200, 'D', 'cancelled'],
      [200, 'E2', 'queued'],
    ]);
    expect((await session.getOutcome()).runs).toEqual([['A', 'B2'], ['E2']]);
    expect(session.model.all.at(-1)!.userTexts).toEqual(['A', 'B2', 'E2']);
  });

  test('both are refused once a run has taken the message', async () => {
    const session = cluster.createSession();
    const a = await session.send('A');
    const request = await session.model.takeNext();
    const tryEditAndWithdraw = async () => [(await session.edit(a, 'A2')).status, (await session.withdraw(a)).status];

    expect(await tryEditAndWithdraw()).toEqual([409, 409]);
    replyWithEcho(request);

    expect((await session.getOutcome()).statuses).toEqual({ A: 'answered' });
    expect(await tryEditAndWithdraw()).toEqual([409, 409]);
  });

  test('an edit that races with the boundary is either seen by the model or refused', async () => {
    for (let round = 0; round < 20; round++) {
      const session = cluster.createSession();
      const tool = await session.startRunAtToolCall('A');
      const b = await session.send('B');

      setTimeout(() => tool.returnResult(), round % 4);
      const { status } = await session.edit(b, 'B2');
      const request = await session.model.takeNext();
      replyWithEcho(request);

      expect([status, request.newTexts]).toEqual(status === 200 ? [200, ['B2']] : [409, ['B']]);
    }
  });
});
