import { jest } from '@jest/globals';
import { configSchema } from '#libs/config';
import { Account } from '../account.js';
import { TelegramAdapter } from '../platforms/telegram/telegram.adapter.js';
import { ChatOutlet } from './chat-outlet.js';

afterEach(() => jest.useRealTimers());

test('with 1000 active runs, only 10 typing indicators are renewed per second', async () => {
  jest.useFakeTimers();
  const config = configSchema.parse({ channels: { telegram: { token: '1:a' } } }).channels.telegram[0]!;
  const platform = new TelegramAdapter(config);
  const showTyping = jest.spyOn(platform, 'showTyping').mockResolvedValue(true);
  const { display } = new ChatOutlet(new Account('telegram', config, platform));

  for (let chat = 0; chat < 1000; chat++) display.startTyping({ chat: String(chat) });
  expect(showTyping.mock.calls.length).toBe(1000);
  await jest.advanceTimersByTimeAsync(platform.rateLimits.typingIntervalMs);
  expect(showTyping.mock.calls.length).toBe(1010);
});
