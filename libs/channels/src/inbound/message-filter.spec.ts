import { configSchema } from '#libs/config';
import { INITIAL_STATE, type SessionState } from '#libs/session';
import { authorizeSender } from '#libs/ingestion';
import type { ChatMessage } from '../platforms/platform.js';
import { isAddressedToBot, isFollowUp } from './message-filter.js';

const MESSAGE: ChatMessage = { id: '1', chat: 'C1', sender: { id: 'U1' }, text: 'Hello', audience: 'group' };

test.each([
  [[], {}, undefined],
  [['U2'], { U1: 'admin' }, undefined],
  [['U1'], {}, { hasExplicitGrant: true }],
  [['U1'], { '*': 'guest' }, { role: 'guest', hasExplicitGrant: true }],
  [['*'], {}, { hasExplicitGrant: false }],
  [['C1'], {}, { hasExplicitGrant: false }],
  [['C1'], { '*': 'guest' }, { role: 'guest', hasExplicitGrant: false }],
  [['*'], { '*': 'member', U1: 'default' }, { role: 'default', hasExplicitGrant: false }],
  [['*'], { '*': 'guest', C1: 'member' }, { role: 'member', hasExplicitGrant: true }],
  [['*'], { C1: 'member', U1: 'admin' }, { role: 'admin', hasExplicitGrant: true }],
])('allowFrom %j and roles %j authorize U1 in C1 as %j', (allowFrom, roles, expected) => {
  const { channels } = configSchema.parse({ channels: { telegram: { token: '1:a', allowFrom, roles } } });
  expect(authorizeSender(channels.telegram[0], MESSAGE)).toEqual(expected);
});

test.each([
  ['Hello', 'bot', true],
  ['Hello', 'group', undefined],
  ['Hello', 'thread', undefined],
  ['/stop', 'group', true],
  ['/weather', 'group', false],
  ['/weather', 'bot', true],
  ['!status@EXAMPLE_BOT', 'group', true],
  ['/stop@other_bot', 'bot', false],
] as const)('%j with audience %s is addressed to the bot: %s', (text, audience, expected) => {
  expect(isAddressedToBot({ ...MESSAGE, text, audience }, 'example_bot')).toBe(expected);
});

describe('isFollowUp', () => {
  const route = { channel: 'slack', chat: 'C1', thread: '1.1' };
  const otherRoute = { ...route, thread: '2.2' };

  test.each([
    ['waiting', { waiting: [{ sender: { id: 'U1' }, route }] }],
    ['unanswered', { run: { unanswered: [{ sender: { id: 'U1' }, route }] } }],
  ])('accepts only the sender and route of a message that is %s', (_, fields) => {
    const state = { ...INITIAL_STATE, ...fields } as SessionState;
    expect(isFollowUp(MESSAGE, route, state)).toBe(true);
    expect(isFollowUp(MESSAGE, otherRoute, state)).toBe(false);
    expect(isFollowUp({ ...MESSAGE, sender: { id: 'U2' } }, route, state)).toBe(false);
  });

  test('accepts any sender in a thread that the bot has joined', () => {
    const state = { ...INITIAL_STATE, outbox: { pending: [], failed: [], addresses: [{ via: 'slack', route }] } };
    expect(isFollowUp({ ...MESSAGE, audience: 'thread' }, route, state)).toBe(true);
    expect(isFollowUp({ ...MESSAGE, audience: 'thread' }, otherRoute, state)).toBe(false);
    expect(isFollowUp(MESSAGE, route, state)).toBe(false);
  });
});
