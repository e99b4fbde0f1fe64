import { createRunningSession } from '../testing/simulation.js';
import { getPrivateFields, getRunContextRefs } from './private-context.js';

const createFields = (id, hasPrivateContext = true, channel = 'web') => ({
  sender: { id },
  route: { channel },
  hasPrivateContext,
});
const describeRefs = ({ state }) =>
  getRunContextRefs(state)?.map(({ sender, messageId }) => `${sender?.id}:${messageId}`);
const getFields = ({ state }) => [...getPrivateFields(state)];

function steerMessages(session, ...messages) {
  session.requestToolCalls('c');
  for (const [text, fields] of messages) session.postMessage(text, fields);
  session.finishTool('c');
  session.completeTurn();
}

test("a sender's latest context applies, and a message without one leaves it", () => {
  const session = createRunningSession(createFields('alice'));
  steerMessages(session, ['B', createFields('alice')], ['C', createFields('alice', false)]);
  expect(describeRefs(session)).toEqual(['alice:B']);
});

test('a sender without a context still shares the run, and an event without a sender does not', () => {
  const session = createRunningSession(createFields('alice'));
  steerMessages(session, ['event', { kind: 'event' }]);
  expect(describeRefs(session)).toEqual(['alice:A']);
  steerMessages(session, ['B', createFields('bob', false)], ['C', { route: { channel: 'web' } }]);
  expect(describeRefs(session)).toEqual(['alice:A', 'bob:undefined', 'undefined:undefined']);
});

test('the same id on another channel is another sender', () => {
  const session = createRunningSession(createFields('7'));
  steerMessages(session, ['/steer B', { ...createFields('7', true, 'telegram'), id: 'B' }]);
  expect(describeRefs(session)).toEqual(['7:A', '7:B']);
});

test('an answered message has no context for the steering that follows its reply', () => {
  const session = createRunningSession(createFields('alice'));
  session.postMessage('B', createFields('bob', false));
  session.sendReply();
  expect([describeRefs(session), getFields(session)]).toEqual([undefined, []]);
});

test('a context is needed while its message waits, is scheduled or is active', () => {
  const session = createRunningSession(createFields('alice'));
  session.postMessage('B', createFields('bob'));
  session.postMessage('C', { ...createFields('bob'), scheduledAt: session.now + 1000 });
  session.postMessage('D', { ...createFields('bob'), wake: false });
  session.postMessage('/status', createFields('bob'));
  expect(getFields(session)).toEqual(['context:A', 'context:B', 'context:C']);

  session.applyCommand({ type: 'stop' });
  session.applyStep({ type: 'release' });
  expect(getFields(session)).toEqual(['context:C']);
});
