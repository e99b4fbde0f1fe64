import { createRunningSession } from '../testing/simulation.js';

const CHAT = { via: 'telegram', route: { channel: 'telegram', chat: '1' } };
const attachments = [{ id: 'f', name: 'a.csv', mediaType: 'text/csv', size: 3 }];

function createSessionWithFile() {
  const session = createRunningSession(CHAT);
  session.requestToolCalls('c');
  session.applyStep({ type: 'finishTool', callId: 'c', result: { outcome: 'ok', text: '', attachments } });
  session.completeTurn();
  return session;
}

const getReplies = ({ log }) =>
  log.filter(({ kind }) => kind === 'reply').map((delivery) => [delivery.text, delivery.attachments]);

test('with NO_REPLY a file is sent without text, and only once', () => {
  const session = createSessionWithFile();
  session.postMessage('B', CHAT);
  session.sendReply('NO_REPLY');
  session.sendReply();
  expect(getReplies(session)).toEqual([
    ['', attachments],
    ['reply', undefined],
  ]);
});

test.each([
  ['an interrupt', '/queue interrupt B', attachments],
  ['/stop', '/stop', undefined],
])("after %s, the route's next reply has the expected files", (_, command, expected) => {
  const session = createSessionWithFile();
  session.postMessage(command, CHAT);
  session.applyStep({ type: 'release' });
  session.postMessage('C', CHAT);
  session.claimRun();
  session.sendReply();
  expect(getReplies(session)).toEqual([['reply', expected]]);
});
