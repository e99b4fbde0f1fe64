import { decide, type Command } from '../decide.js';
import { FencedError } from '../errors.js';
import { evolve } from '../evolve.js';
import type { InboundMessage } from '../messages/receive-message.js';
import { DEFAULT_SETTINGS } from '../messages/settings.js';
import type { RunStep } from '../runs/run-step.js';
import { INITIAL_STATE } from '../state.js';
import { MAX_PENDING_PER_ROUTE } from './create-deliveries.js';
import { getDueDeliveries, type DeliveryReport } from './outbox.js';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: { hasExplicitGrant: true } };
const here = { via: 'telegram', route: { channel: 'telegram', chat: 'here' } };
const there = { via: 'slack', route: { channel: 'slack', chat: 'there' } };

const receiveMessage = (id: string, fields: Partial<InboundMessage> = here): Command => ({
  type: 'receive',
  message: { id, text: id, ...fields },
  policy,
});
const claim: Command = { type: 'claim', owner: 'w', runId: 'r' };
const createStep = (runStep: RunStep): Command => ({ ...runStep, owner: 'w' });
const recordReply = (text: string) => createStep({ type: 'recordAssistantMessage', text, toolCalls: [] });
const callTool = (text = '') =>
  createStep({ type: 'recordAssistantMessage', text, toolCalls: [{ id: 'c', name: 'refund', arguments: '{}' }] });
const completeTurn = createStep({ type: 'completeTurn', maxTurns: 9 });
const createReport = (report: DeliveryReport): Command => ({ type: 'report', report });
const preview = createReport({ type: 'delivery.previewed', runId: 'r', preview: 'p1' });

const applyCommands = (commands: Command[], start = INITIAL_STATE) =>
  commands.reduce((state, command) => decide(state, command, 0).reduce(evolve, state), start);
const describeOutbox = (...commands: Command[]) =>
  applyCommands(commands).outbox?.pending.map(({ route, kind, messageIds, text, preview: replaced }) =>
    `${route.chat} ${kind} [${messageIds.join()}] ${text} ${replaced ?? ''}`.trim(),
  );

describe('what is delivered', () => {
  test('nothing, for a route that steerq does not deliver to', () => {
    expect(describeOutbox(receiveMessage('A', { route: here.route }), claim, recordReply('hi'))).toBeUndefined();
  });

  test('text ahead of tool calls, to a chat and not to a webhook', () => {
    const webhook = { via: 'webhook', route: { channel: 'webhook' } };
    expect(describeOutbox(receiveMessage('A'), claim, callTool('Which?'))).toEqual(['here progress [] Which?']);
    expect(describeOutbox(receiveMessage('A'), claim, callTool(' '))).toEqual([]);
    expect(describeOutbox(receiveMessage('A', webhook), claim, callTool('Which?'))).toEqual([]);
  });

  test('a notice after a reply that was cut at the length limit', () => {
    const cutReply = createStep({
      type: 'recordAssistantMessage',
      text: 'It is',
      toolCalls: [],
      finishReason: 'length',
    });
    expect(describeOutbox(receiveMessage('A'), claim, cutReply)).toEqual([
      'here reply [A] It is',
      expect.stringMatching(/^here notice \[A\] The answer was cut off/),
    ]);
  });

  test('one reply for all the messages that it answers', () => {
    expect(
      describeOutbox(
        receiveMessage('A'),
        claim,
        receiveMessage('B'),
        receiveMessage('C'),
        recordReply('1'),
        completeTurn,
        recordReply('2'),
      ),
    ).toEqual(['here reply [A] 1', 'here reply [B,C] 2']);
  });

  test("the reply to the run's route, and a notice to a sender who steered from elsewhere", () => {
    const steer = receiveMessage('B', { ...there, text: '/steer more' });
    expect(describeOutbox(receiveMessage('A'), claim, steer, recordReply('1'), completeTurn, recordReply('2'))).toEqual(
      [
        'here reply [A] 1',
        'here reply [B] 2',
        'there notice [B] This joined a run in another chat, and the answer went there.',
      ],
    );
  });

  test('no reply to a chat that only steered a run of an undelivered route', () => {
    const commands = [
      receiveMessage('A', {}),
      claim,
      receiveMessage('B', { ...here, text: '/steer more' }),
      recordReply('1'),
      completeTurn,
      recordReply('2'),
    ];
    expect(describeOutbox(...commands)).toEqual([
      'here notice [B] This joined a run in another chat, and the answer went there.',
    ]);
  });

  test('a notice in place of a blank reply', () => {
    expect(describeOutbox(receiveMessage('A'), claim, recordReply(' \n'))).toEqual([
      'here notice [A] The agent finished without an answer.',
    ]);
  });

  test('one notice for each route that /stop affects', () => {
    const waiting = [receiveMessage('A'), receiveMessage('B', there), receiveMessage('C', there)];
    expect(describeOutbox(...waiting, receiveMessage('/stop'))).toEqual([
      'there notice [B,C] Stopped before it was answered.',
      'here notice [/stop] Stopped, and cancelled 3 waiting.',
    ]);
  });

  test.each([
    [false, ['here notice [A] Withdrawn.']],
    [true, []],
  ])('a withdrawal with suppressNotice: %s', (suppressNotice, expected) => {
    expect(describeOutbox(receiveMessage('A'), { type: 'withdraw', messageId: 'A', suppressNotice })).toEqual(expected);
  });

  test('the reason why a message was rejected, which starts no run', () => {
    const rejected = receiveMessage('A', { ...here, rejectionNotice: 'Too big.' });
    expect(describeOutbox(rejected)).toEqual(['here notice [A] Too big.']);
    expect(decide(applyCommands([rejected]), claim, 0)).toEqual([]);
  });

  test("an operator's reply, but only to a route that the session has received from", () => {
    const createReply = (route: object): Command => ({ type: 'reply', reply: { text: 'Hello', route } });
    expect(
      describeOutbox(
        { type: 'pause' },
        receiveMessage('A'),
        createReply(here.route),
        createReply(here.route),
        createReply(there.route),
      ),
    ).toEqual(['here reply [A] Hello', 'here reply [] Hello']);
  });

  test("an operator's reply to a waiting message, however many routes have written since", () => {
    const others = Array.from({ length: 100 }, (_, n) => receiveMessage(`${n}`, { ...there, route: { chat: `${n}` } }));
    const reply: Command = { type: 'reply', reply: { text: 'Hello', route: here.route } };
    expect(describeOutbox({ type: 'pause' }, receiveMessage('A'), ...others, reply)).toEqual(['here reply [A] Hello']);
  });

  test('a route with a full outbox rejects messages, and still executes commands', () => {
    const full = applyCommands(
      Array.from({ length: MAX_PENDING_PER_ROUTE }, (_, n) => receiveMessage(`${n}`, { ...here, text: '/new' })),
    );
    expect(() => decide(full, receiveMessage('A'), 0)).toThrow(
      '1000 answers are waiting to be delivered to this route.',
    );
    expect(decide(full, receiveMessage('/stop'), 0).map(({ type }) => type)).toEqual([
      'message.received',
      'message.settled',
    ]);
    expect(applyCommands([receiveMessage('A', there)], full).waiting).toHaveLength(1);
  });
});

describe('a preview', () => {
  test.each([
    ['the reply', [preview, recordReply('hi')], ['here reply [A] hi p1']],
    ['a reply that overtook it', [recordReply('hi'), completeTurn, preview], ['here reply [A] hi p1']],
    ['the text ahead of tool calls', [preview, callTool('Checking')], ['here progress [] Checking p1']],
    [
      "the run's failure",
      [preview, createStep({ type: 'terminate', failure: 'Broke.' })],
      ['here notice [A] Broke. p1'],
    ],
    [
      "no command's answer",
      [preview, receiveMessage('/steer'), recordReply('hi')],
      ['here notice [/steer] Usage: /steer TEXT adds TEXT to what the agent is doing now.', 'here reply [A] hi p1'],
    ],
  ])('is replaced by %s', (_, commands, expected) => {
    expect(describeOutbox(receiveMessage('A'), claim, ...commands)).toEqual(expected);
  });
});

describe('progress', () => {
  const queued = applyCommands([receiveMessage('/new'), receiveMessage('/status'), receiveMessage('/queue', there)]);
  const [first, second, elsewhere] = queued.outbox!.pending.map(({ seq }) => seq) as [number, number, number];
  const getDuePartCounts = (...reports: DeliveryReport[]) =>
    Object.fromEntries(
      getDueDeliveries(applyCommands(reports.map(createReport), queued)).map(({ seq, partsSent }) => [seq, partsSent]),
    );
  const sentOne = { type: 'delivery.progressed', deliverySeq: first, partsSent: 1 } as const;
  const completed = { type: 'delivery.completed', deliverySeq: first } as const;
  const failed = { type: 'delivery.failed', deliverySeq: first, reason: 'Blocked.' } as const;
  const retried = { type: 'delivery.retried', deliverySeq: first } as const;

  test("only each route's oldest delivery is due", () => {
    expect(getDuePartCounts(sentOne)).toEqual({ [first]: 1, [elsewhere]: 0 });
    expect(getDuePartCounts(completed)).toEqual({ [second]: 0, [elsewhere]: 0 });
    expect(getDuePartCounts(failed)).toEqual({ [second]: 0, [elsewhere]: 0 });
  });

  test('a retried delivery goes last, and resumes where it stopped', () => {
    expect(getDuePartCounts(sentOne, failed, retried)).toEqual({ [second]: 0, [elsewhere]: 0 });
    expect(getDuePartCounts(sentOne, failed, retried, { ...completed, deliverySeq: second })).toEqual({
      [first]: 1,
      [elsewhere]: 0,
    });
  });

  test.each([
    [sentOne, sentOne],
    [completed, sentOne],
    [completed, failed],
    [completed, retried],
  ])('after %j, a stale %j is rejected', (...reports) => {
    expect(() => getDuePartCounts(...reports)).toThrow(FencedError);
  });
});
