// Each HTTP client, through a proxy that alone can resolve its target.
import { createServer } from 'node:http';
import { downloadMedia } from '../../libs/channels/src/inbound/download-media.ts';
import { DiscordAdapter } from '../../libs/channels/src/platforms/discord/discord.adapter.ts';
import { SlackAdapter } from '../../libs/channels/src/platforms/slack/slack.adapter.ts';
import { TelegramAdapter } from '../../libs/channels/src/platforms/telegram/telegram.adapter.ts';
import { WebhookOutlet } from '../../libs/channels/src/platforms/webhook/webhook-outlet.ts';
import { callModel, formatReplyStream, MockEndpoint } from '../../libs/agent/src/models/testing/mock-endpoint.ts';
import { HttpTransport } from '../../libs/agent/src/tools/mcp/http-transport.ts';
import { S3BlobStore } from '../../libs/retention/src/archive/s3-blob-store.ts';
import { HttpProxy } from '../support/http-proxy.ts';
import { listenOnLoopback, waitUntil } from '../support/index.ts';
import { FakeDiscord, FakeSlack, FakeTelegram } from '../support/platforms/index.ts';

let proxy: HttpProxy;
beforeEach(async () => {
  proxy = await new HttpProxy().start();
  process.env.HTTP_PROXY = proxy.url;
});
afterEach(() => {
  proxy.stop();
  delete process.env.HTTP_PROXY;
});

describe('models', () => {
  let endpoint: MockEndpoint;
  let baseUrl: string;
  beforeEach(async () => {
    endpoint = await new MockEndpoint().start();
    baseUrl = proxy.mapUrl('model', `${endpoint.origin}/v1`);
  });
  afterEach(() => endpoint.stop());

  test('answers through the proxy, and directly on loopback', async () => {
    for (const config of [{ baseUrl }, {}]) {
      expect(await callModel(endpoint.createModel([formatReplyStream('ok')], config))).toMatchObject({ text: 'ok' });
    }
    expect(proxy.tunnelHosts).toEqual(['model.test']);
    expect(endpoint.requests[0]!.headers).not.toHaveProperty('proxy-authorization');
  });

  describe.each(['openai-compatible', 'anthropic'] as const)('%s', (provider) => {
    test('times out when idle', async () => {
      const model = await endpoint.loadModel([() => {}], { provider, baseUrl, idleTimeoutMs: 500 });
      await expect(callModel(model)).rejects.toThrow('went silent');
    });

    test('an abort closes a tunnel that is still opening', async () => {
      proxy.isStalled = true;
      const controller = new AbortController();
      const result = callModel(await endpoint.loadModel([], { provider, baseUrl }), { signal: controller.signal });
      await waitUntil(() => proxy.sockets.size === 1);
      controller.abort(new Error('stopped'));
      await expect(result).rejects.toThrow('stopped');
      await waitUntil(() => proxy.sockets.size === 0, { timeoutMs: 5000 });
    });

    test('names the refusal of the proxy', async () => {
      const callUrl = async (url: string): Promise<unknown> =>
        callModel(await endpoint.loadModel([], { provider, baseUrl: url }));
      await expect(callUrl('http://unmapped.test')).rejects.toThrow('HTTP_PROXY refused the connection (HTTP 403).');
      process.env.HTTP_PROXY = proxy.url.replace('secret', 'wrong');
      await expect(callUrl(baseUrl)).rejects.toThrow(
        /^The proxy in HTTP_PROXY requires valid credentials \(HTTP 407\)\.$/,
      );
      proxy.stop();
      await expect(callUrl(baseUrl)).rejects.toThrow('proxy in HTTP_PROXY failed (ECONNREFUSED).');
    });
  });
});

describe.each<[string, (url: string) => Promise<unknown>]>([
  ['mcp', (url) => new HttpTransport(url).send({ jsonrpc: '2.0', method: 'notifications/test' })],
  [
    's3',
    (url) =>
      new S3BlobStore({ url, prefix: '', region: 'r', accessKeyId: 'a', secretAccessKey: 's' }).putFile(
        'f',
        Buffer.from('x'),
      ),
  ],
  [
    'webhook',
    (url) => new WebhookOutlet({ url, secret: 'whsec_c2VjcmV0' }).createPartSenders({ id: 'd', at: 0 })[0]!(),
  ],
  [
    'media',
    (url) =>
      downloadMedia(
        {
          tryCallPlatform: (_, call) => call(),
          callPlatform: (call) => call({ resolveFileLocation: async () => ({ url }) }),
        },
        { files: [{ mediaType: 'text/plain', reference: 'file' }] },
        { limits: { attachments: { fileBytes: 9, messageBytes: 9 } } },
      ),
  ],
])('%s', (name, sendRequest) => {
  test('connects through the proxy, and names its refusal', async () => {
    await using server = createServer((_, response) => response.writeHead(202, { connection: 'close' }).end('x'));
    await sendRequest(proxy.mapUrl(name, `http://127.0.0.1:${await listenOnLoopback(server)}/`));
    expect(proxy.tunnelHosts).toEqual([`${name}.test`]);
    // The global fetch is outside Jest's realm, and so wraps the error.
    const error = await sendRequest('http://unmapped.test/').catch((reason: Error) => reason.cause ?? reason);
    expect(String(error)).toContain('HTTP_PROXY refused the connection (HTTP 403).');
  });
});

test.each([
  ['telegram', FakeTelegram, TelegramAdapter],
  ['slack', FakeSlack, SlackAdapter],
  ['discord', FakeDiscord, DiscordAdapter],
])('%s receives updates through the proxy', async (name, Fake, Adapter) => {
  const platform = await new Fake({ socket: true }).start();
  platform.url = proxy.mapUrl(name, platform.url);
  const controller = new AbortController();
  const updates: string[] = [];
  let position = '';
  const connection = new Adapter(platform.config).receiveUpdates({
    signal: controller.signal,
    storeUpdate: async (translate) => void updates.push(JSON.stringify(translate({ id: '9000', name: 'bot' }))),
    checkpoint: { loadPosition: async () => undefined, savePosition: (value) => (position = value) },
  });
  const chat = platform.createChat();
  try {
    const received = waitUntil(() => {
      chat.sendMessage('hello');
      return updates.join().includes('hello');
    });
    expect(await Promise.race([received, connection])).toBe(true);
    expect(position).not.toContain('127.0.0.1');
  } finally {
    controller.abort();
    await connection.catch(() => {});
    await platform.stop();
  }
});
