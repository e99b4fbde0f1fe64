import {
  Cluster,
  RequestQueue,
  Session,
  waitUntil,
  type ClusterOptions,
  type ModelRequest,
  type SteerqProcess,
} from '../index.ts';
import { RedisCluster } from '../redis-topologies.ts';
import { FakeBridgedPlatform, getBridgeSettings } from './fake-bridged-platform.ts';
import type { FakeDiscord } from './fake-discord.ts';
import { FakeWebhookEndpoint } from './fake-webhook-endpoint.ts';
import type { FakeSlack } from './fake-slack.ts';
import { ANN, BEN, OTHER_BOT } from './fake-platform.ts';
import type { FakeTelegram } from './fake-telegram.ts';

export type AnyFakePlatform = FakeTelegram | FakeSlack | FakeDiscord;

export interface ChannelsClusterOptions extends ClusterOptions {
  /** Overrides for each account's configuration, by outlet name. */
  settings?: Record<string, object>;
  giveUpAfterMs?: number;
  replicas?: number;
}

/** A cluster with `channels` processes, their platforms, and an endpoint for webhooks. CHANNELS_ON_CLUSTER=1 runs it on Redis Cluster, where the tests that stop or edit one server do not apply. */
export class ChannelsCluster {
  cluster!: Cluster;
  readonly endpoint = new FakeWebhookEndpoint();
  readonly #platforms: (AnyFakePlatform | FakeBridgedPlatform)[];
  readonly #options: ChannelsClusterOptions;
  readonly #modelRequests = new Map<string, RequestQueue<ModelRequest>>();

  constructor(platforms: (AnyFakePlatform | FakeBridgedPlatform)[], options: ChannelsClusterOptions = {}) {
    this.#platforms = platforms;
    this.#options = options;
  }

  get replicas(): SteerqProcess[] {
    const channelsProcesses = this.cluster.processes.filter(({ role }) => role === 'channels');
    return channelsProcesses.map(({ steerq }) => steerq).filter(({ url, exit }) => url && !exit);
  }

  get violations(): string[] {
    return [...this.#platforms, this.endpoint, this.cluster.model].flatMap(({ violations }) => violations);
  }

  /** Everything that any process has logged. */
  get output(): string {
    return this.cluster.processes.map(({ steerq }) => steerq.output).join('');
  }

  async start(): Promise<this> {
    const { settings, giveUpAfterMs, replicas = 1, config, ...options } = this.#options;
    await Promise.all([...this.#platforms, this.endpoint].map((server) => server.start()));
    const getAccountConfigs = (channel: string) =>
      this.#platforms
        .filter((platform) => platform.channel === channel)
        .map((platform) => ({ ...platform.config, allowFrom: [ANN, BEN, OTHER_BOT], ...settings?.[platform.name] }));
    const botConfigs = Object.fromEntries(
      ['telegram', 'slack', 'discord'].map((channel) => [channel, getAccountConfigs(channel)]),
    );
    const bridgedPlatforms = this.#platforms.filter((platform) => platform instanceof FakeBridgedPlatform);
    const bridge =
      bridgedPlatforms.length > 0
        ? getBridgeSettings(bridgedPlatforms, (name) => ({ allowFrom: [ANN, BEN], ...settings?.[name] }))
        : undefined;
    const channels = { ...botConfigs, adapters: bridge?.adapters, webhook: this.endpoint.config, giveUpAfterMs };

    const topology = process.env.CHANNELS_ON_CLUSTER ? new RedisCluster() : undefined;
    this.cluster = await new Cluster({
      apis: 1,
      workers: 1,
      topology,
      ...options,
      env: { ...bridge?.env, ...options.env },
      config: { ...config, channels },
    }).start();
    this.cluster.model.handler = (request) => this.#getModelRequests(getLatestChatKey(request)).addItem(request);
    let requestCount = 0;
    for (const platform of this.#platforms)
      platform.getTargetUrl = () => this.replicas[requestCount++ % this.replicas.length]?.url;
    await Promise.all(Array.from({ length: replicas }, () => this.cluster.startProcess('channels')));
    await this.waitUntilConnected();
    return this;
  }

  async waitUntilConnected(): Promise<void> {
    await waitUntil(() => this.#platforms.every(({ isConnected }) => isConnected));
  }

  async stop(): Promise<void> {
    await this.cluster.stop();
    await Promise.all(this.#platforms.map((platform) => platform.stop()));
    this.endpoint.stop();
  }

  /** The chat's default session, or the session `key`. Its `model` queue has the requests for that chat. */
  getSession(
    { platform, id }: { platform: { name: string }; id: string },
    thread?: string,
    key = [platform.name, id, thread].filter(Boolean).join(':'),
  ): Session {
    const { api, tools } = this.cluster;
    return new Session(key, {
      api,
      model: this.#getModelRequests(`${platform.name}:${id}`),
      tools: tools.getQueue(key),
    });
  }

  /** A session whose messages have the route `{channel: 'webhook', chat}`. */
  getWebhookSession(chat: string): Session {
    return this.getSession({ platform: { name: 'webhook' }, id: chat });
  }

  #getModelRequests(chat: string): RequestQueue<ModelRequest> {
    if (!this.#modelRequests.has(chat)) this.#modelRequests.set(chat, new RequestQueue(`${chat}'s model request`));
    return this.#modelRequests.get(chat)!;
  }
}

function getLatestChatKey({ body }: ModelRequest): string {
  const latestUserMessage = JSON.stringify(body.messages.findLast(({ role }) => role === 'user')).replaceAll(
    '\\"',
    '"',
  );
  const { channel, account, chat } = JSON.parse(/"route":(\{.*?\})/.exec(latestUserMessage)![1]!) as Record<
    string,
    string
  >;
  return `${[channel, account].filter(Boolean).join('.')}:${chat}`;
}
