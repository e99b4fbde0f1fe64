// From an update on a platform to the reply in its chat, over one run with a tool call.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'steerq/client';
import { waitUntil } from '../../support/index.ts';
import {
  FakeDiscord,
  FakeWebhookEndpoint,
  FakeSlack,
  FakeTeams,
  FakeTelegram,
  FakeWhatsApp,
  getBridgeSettings,
} from '../../support/platforms/index.ts';
import type { Bench } from '../bench.ts';
import { measureBusyChats } from '../busy-chats.ts';
import { postMessage, REPLY } from '../http.ts';
import { getMedian, createRange, measureDurationMs } from '../measure.ts';

const SAMPLES = 90;
/** Keeps the rate below the lowest per-account limit: Telegram's 30 messages per second. */
const SAMPLE_INTERVAL_MS = 35;

export default async function runChannelsSuite(bench: Bench): Promise<void> {
  const platforms = {
    'Telegram, polling': new FakeTelegram(),
    'Telegram, webhook': new FakeTelegram({ account: 'hooked', webhook: true }),
    'Slack, Events API': new FakeSlack(),
    'Slack, Socket Mode': new FakeSlack({ account: 'socket', socket: true }),
    Discord: new FakeDiscord(),
  };
  const bridgedPlatforms = { 'Teams, Chat SDK': new FakeTeams(), 'WhatsApp, Chat SDK': new FakeWhatsApp() };
  const endpoint = new FakeWebhookEndpoint();
  const accounts = { telegram: [], slack: [], discord: [] };
  for (const server of [...Object.values({ ...platforms, ...bridgedPlatforms }), endpoint]) {
    await server.start();
    bench.onStop(() => server.stop());
  }
  for (const { channel, config } of Object.values(platforms)) accounts[channel].push({ ...config, allowFrom: ['*'] });

  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const { adapters, env } = getBridgeSettings(Object.values(bridgedPlatforms), () => ({ allowFrom: ['*'] }));
  const { url } = await bench.startSteerq({
    redis,
    model,
    env,
    config: { channels: { ...accounts, adapters, webhook: endpoint.config } },
  });

  const measureLatency = async (label: string, requestReply: (index: number) => Promise<string>) => {
    const durations: number[] = [];
    for (const index of createRange(bench.scaleCount(SAMPLES))) {
      durations.push(
        await measureDurationMs(async () => assert.equal((await requestReply(index)).trim(), REPLY.trim())),
      );
      await sleep(SAMPLE_INTERVAL_MS);
    }
    bench.reportMetric(`message in to reply out: ${label}`, getMedian(durations), 'ms');
  };

  for (const [label, platform] of Object.entries({ ...platforms, ...bridgedPlatforms })) {
    platform.getTargetUrl = () => url;
    await waitUntil(() => platform.isConnected);
    // Use a new chat per sample, so that the per-chat rate limit does not affect the measurement.
    await measureLatency(label, () => {
      const chat = platform.createChat();
      chat.sendMessage('look it up');
      return new Promise((resolve) => (chat.onMessage = ({ text }) => resolve(text)));
    });
    assert.deepEqual(platform.violations, []);
  }
  // Discord, because the others allow a chat only one write a second.
  await measureLatency('Discord, with an image of 1 MB in', () => {
    const chat = platforms.Discord.createChat();
    chat.sendMessage('look it up', { file: { name: 'a.png', mediaType: 'image/png', data: Buffer.alloc(1e6) } });
    return new Promise((resolve) => (chat.onMessage = ({ text }) => resolve(text)));
  });
  await measureLatency('Discord, with a file of 1 MB out', () => {
    const chat = platforms.Discord.createChat();
    chat.sendMessage('[attach]');
    return new Promise((resolve) => (chat.onMessage = ({ text }) => text.length > 1e6 && resolve(chat.texts[0])));
  });
  await measureLatency('HTTP in, webhook out', async (index) => {
    const reply = new Promise<string>((resolve) => (endpoint.onRequest = ({ body }) => resolve(body.data.text)));
    await postMessage(url, `webhook-${index}`, { text: 'look it up', route: { channel: 'webhook' } });
    return reply;
  });
  const client = new Client({ url });
  await measureLatency(
    'steerq/client',
    async (index) => (await client.session(`client-${index}`).ask('look it up')).reply.text,
  );
  for (const label of ['Slack, Socket Mode', 'Telegram, polling'] as const)
    await measureBusyChats(bench, label, platforms[label]);
}
