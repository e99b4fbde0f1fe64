import { createRunningSession, Simulation, summarizeEvents } from '../testing/simulation.js';
import { NOTICES } from './notices.js';
import { DEFAULT_SETTINGS } from './settings.js';

const ann = { sender: { id: 'ann' } };
const ben = { sender: { id: 'ben' } };
const withoutStop = { role: { commands: ['queue', 'steer', 'new', 'compact', 'review'] as const } };
const evicting = { ...withoutStop, defaults: { ...DEFAULT_SETTINGS, cap: 1, drop: 'old' as const } };

function createBusySession(origin: object): Simulation {
  const session = createRunningSession(origin);
  session.postMessage('B', { ...origin, mode: 'followup' });
  return session;
}

describe.each([
  ['/queue followup cap:1 drop:old C', withoutStop, 'dropped'],
  ['/queue followup cap:1 drop:summarize C', withoutStop, 'summarized'],
  ['/new', withoutStop, 'cancelled'],
  ['/steer C', evicting, 'dropped'],
  ['/compact', evicting, 'dropped'],
  ['/review', evicting, 'dropped'],
])('%s without the right to /stop', (text, policy, status) => {
  it("is refused if it would end another sender's work", () => {
    expect(createBusySession(ann).postMessage(text, ben, policy)).toMatchObject([
      { type: 'message.received' },
      { messageId: text, status: 'handled', notice: NOTICES.endsOtherSendersWork },
    ]);
  });

  it("may end its sender's own work", () => {
    const events = createBusySession(ben).postMessage(text, { sender: { id: 'ben', name: 'Renamed' } }, policy);
    expect(summarizeEvents(events)).toContain(`message.settled B ${status}`);
  });
});

describe('/new without the right to /stop', () => {
  it.each([
    ["another sender's run", ann],
    ['the run of the same id on another channel', { ...ben, route: { channel: 'web' } }],
    ['a run without a sender', {}],
  ])('does not abort %s', (_, origin) => {
    expect(createRunningSession(origin).postMessage('/new', ben, withoutStop).at(-1).notice).toBe(
      NOTICES.endsOtherSendersWork,
    );
  });

  it('does not discard summarized messages', () => {
    const session = createRunningSession(ben);
    session.postMessage('B', ann);
    session.postMessage('/queue steer cap:1 drop:summarize C', ben);
    expect(session.postMessage('/new', ben, withoutStop).at(-1).notice).toBe(NOTICES.endsOtherSendersWork);
  });
});

it.each([
  [{}, '/queue', '/queue drop:old', false],
  [{}, '/queue drop:summarize', '/queue drop:old', false],
  [{}, '/queue drop:old', '/queue cap:1', false],
  [{ drop: 'old' }, '/queue drop:new', '/queue reset', false],
  [{ mode: 'interrupt' }, '/queue steer', '/queue reset', false],
  [{}, '/queue', '/queue collect debounce:100', true],
  [{}, '/queue interrupt drop:old', '/queue reset', true],
  [{ mode: 'interrupt', drop: 'old' }, '/queue', '/queue debounce:0 cap:600', true],
])(
  'with the defaults %j and after %s, %s is allowed without the right to /stop: %s',
  (defaults, first, text, isAllowed) => {
    const session = new Simulation();
    session.postMessage(first);
    const events = session.postMessage(text, ben, { ...withoutStop, defaults: { ...DEFAULT_SETTINGS, ...defaults } });
    expect([
      events.some(({ type }) => type === 'settings.changed'),
      events.at(-1).notice === NOTICES.enablesInterruptOrEviction,
    ]).toEqual([isAllowed, !isAllowed]);
  },
);

it.each([
  ['/queue', '/queue cap:1'],
  ['/queue', '/queue debounce:10m'],
  ['/queue', '/queue followup debounce:10m C'],
  ['/queue cap:600', '/queue reset'],
])('after %s, %s is refused without the right to /stop', (first, text) => {
  const session = createBusySession(ann);
  session.postMessage(first);
  expect(session.postMessage(text, ben, withoutStop)).toMatchObject([
    { type: 'message.received' },
    { status: 'handled', notice: NOTICES.throttlesQueue },
  ]);
});

describe('a plain message in the default mode interrupt, without the right to /stop', () => {
  const policy = { ...withoutStop, defaults: { ...DEFAULT_SETTINGS, mode: 'interrupt' as const } };

  it("is steered into another sender's run", () => {
    expect(createRunningSession(ann).postMessage('B', ben, policy)).toMatchObject([{ mode: 'steer' }]);
  });

  it("does not supersede another sender's message", () => {
    const session = new Simulation();
    session.postMessage('/queue interrupt');
    session.postMessage('A', ann);
    expect(session.postMessage('B', ben, withoutStop)).toMatchObject([{ mode: 'steer' }]);
  });

  it("interrupts its sender's own run", () => {
    expect(summarizeEvents(createRunningSession(ben).postMessage('B', ben, policy))).toContain('run.aborting');
  });
});
