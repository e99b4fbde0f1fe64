import { OutboundRateLimiter } from './outbound-rate-limiter.js';

test("a chat's writes past its queue's limit are deferred, and other chats' are not", async () => {
  const limiter = new OutboundRateLimiter({ getWriteIntervalMs: () => 0, typingIntervalMs: 1000 });
  const response = Promise.withResolvers();
  const writes = Array.from({ length: 16 }, () => limiter.scheduleWrite('busy', () => response.promise));
  const sendWrite = (chat) => limiter.scheduleWrite(chat, async () => 'sent');

  await expect(sendWrite('busy')).rejects.toMatchObject({ retryAfterMs: 500 });
  expect(await sendWrite('other')).toBe('sent');
  response.resolve();
  await Promise.all(writes);
  expect(await sendWrite('busy')).toBe('sent');
});
