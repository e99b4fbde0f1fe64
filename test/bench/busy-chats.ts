// Many groups of one bot, all at once: a few lines of chatter in each, and then a mention.
import assert from 'node:assert/strict';
import { waitUntil } from '../support/index.ts';
import { BEN, type AnyFakePlatform, type Chat } from '../support/platforms/index.ts';
import type { Bench } from './bench.ts';
import { REPLY } from './http.ts';
import { createRange, measureDurationMs } from './measure.ts';

const LINES_PER_CHAT = 5;
const WAIT_OPTIONS = { timeoutMs: 300_000 };

export async function measureBusyChats(bench: Bench, label: string, platform: AnyFakePlatform): Promise<void> {
  const chats: Chat[] = createRange(bench.scaleCount(1000)).map(() => platform.createChat({ isGroup: true }));
  const storeMs = await measureDurationMs(() => {
    for (const index of createRange(LINES_PER_CHAT))
      for (const chat of chats) chat.sendMessage(`line ${index}`, { from: BEN });
    for (const chat of chats) chat.sendMessage('look it up', { mention: true });
    return waitUntil(() => platform.unacknowledgedCount === 0, WAIT_OPTIONS);
  });
  const replyMs = await measureDurationMs(() =>
    waitUntil(() => chats.every(({ texts }) => texts.length), WAIT_OPTIONS),
  );

  assert.deepEqual(new Set(chats.map(({ texts }) => texts.join().trim())), new Set([REPLY.trim()]));
  assert.deepEqual(platform.violations, []);
  const name = `${chats.length} busy groups, ${label}`;
  bench.reportMetric(`${name}: all updates acknowledged`, storeMs / 1000, 's');
  bench.reportMetric(`${name}: all answered`, (storeMs + replyMs) / 1000, 's');
}
