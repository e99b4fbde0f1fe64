import { configSchema } from '#libs/config';
import { createRetry } from './retry-policy.js';

const createConfig = (bot: object) =>
  configSchema.parse({
    access: { roles: { staff: {}, guest: { tools: [] } } },
    channels: { telegram: { token: '1:a', ...bot } },
  });
const SENDER = { id: '7', role: 'staff' };
const FROM_BOT = {
  messageId: 'telegram:9:1',
  via: 'telegram',
  sender: SENDER,
  route: { channel: 'telegram', chat: '9' },
};

it("applies the bot's current role and grant, on the same outlet", () => {
  expect(createRetry(createConfig({ allowFrom: ['*'], roles: { '*': 'guest' } }), FROM_BOT)).toMatchObject({
    via: 'telegram',
    sender: { id: '7', role: 'guest' },
    policy: { role: { tools: [], hasExplicitGrant: false } },
  });
});

it('rejects a sender whom the bot no longer admits', () => {
  expect(() => createRetry(createConfig({ allowFrom: ['8'] }), FROM_BOT)).toThrow('no longer admits');
});

it.each([
  ['browser', false],
  ['key', true],
  ['operator', true],
  [undefined, false],
])('derives the grant from the %s that posted the failed message', (caller, expected) => {
  const { policy } = createRetry(createConfig({}), { messageId: 'm1', sender: SENDER, caller });

  expect(policy.role.hasExplicitGrant).toBe(expected);
});

describe('without a recorded caller', () => {
  it('adds no tool to those that the message had', () => {
    expect(createRetry(createConfig({}), { messageId: 'm1', tools: ['search'] }).policy.role.tools).toEqual(['search']);
  });

  it("rejects the operator's role", () => {
    const failed = { messageId: 'm1', sender: { id: '7', role: 'operator' } };

    expect(() => createRetry(createConfig({}), failed)).toThrow('is not one of access.roles');
  });
});
