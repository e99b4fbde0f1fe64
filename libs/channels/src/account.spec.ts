import { configSchema } from '#libs/config';
import { Account } from './account.js';
import { TelegramAdapter } from './platforms/telegram/telegram.adapter.js';

test.each([
  [{}, undefined, 'telegram:-5:7'],
  [{ account: 'shop' }, undefined, 'telegram.shop:-5:7'],
  [{}, 'support', 'telegram:-5:7@support'],
  [{ session: '{channel}/{account}/{chat}' }, 'support', 'telegram/-/-5@support'],
])('with %j and the agent %s, a topic is the session %s', (settings, agent, key) => {
  const config = configSchema.parse({ channels: { telegram: { token: '1:a', ...settings } } }).channels.telegram[0]!;
  expect(
    new Account('telegram', config, new TelegramAdapter(config)).getSessionKey({ chat: '-5', thread: '7' }, agent),
  ).toBe(key);
});
