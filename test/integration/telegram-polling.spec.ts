import { configSchema } from '#libs/config';
import { TelegramAdapter } from '../../libs/channels/src/platforms/telegram/telegram.adapter.ts';
import { FakeTelegram } from '../support/platforms/index.ts';

test("polling leaves another deployment's webhook registered", async () => {
  const telegram = new FakeTelegram({ webhook: true });
  await telegram.start();
  await using _cleanup = { [Symbol.asyncDispose]: async () => telegram.stop() };
  const [config] = configSchema.parse({ channels: { telegram: telegram.config } }).channels.telegram;
  await new TelegramAdapter(config).receiveUpdates({ signal: AbortSignal.abort() });

  const polling = new TelegramAdapter({ ...config, webhook: undefined }).receiveUpdates({
    signal: AbortSignal.timeout(10_000),
  });

  await expect(polling).rejects.toThrow('webhook is active');
  expect(telegram.isConnected).toBe(true);
});
