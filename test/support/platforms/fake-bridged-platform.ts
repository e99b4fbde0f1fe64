import { fileURLToPath } from 'node:url';
import { FakePlatform, type Chat, type UserMessage } from './fake-platform.ts';

export interface WebhookRequest {
  headers: Record<string, string>;
  body: string;
}

/** A platform that steerq reaches through a Chat SDK adapter. Its `config` is that adapter's. */
export abstract class FakeBridgedPlatform extends FakePlatform {
  readonly isConnected = true;

  /** An authenticated webhook request with the message. */
  abstract createRequest(chat: Chat, message: UserMessage): WebhookRequest;

  postMessage(chat: Chat, message: UserMessage): void {
    this.postRequest(this.createRequest(chat, message));
  }

  protected postRequest(request: WebhookRequest): void {
    void this.postUntilAcknowledged(`/channels/${this.channel}`, () => request);
  }

  protected getWriteIntervalMs(): number {
    return 900;
  }
}

/** The value of `channels.adapters`, and the environment that its module reads. The platforms must have started. */
export function getBridgeSettings(platforms: FakeBridgedPlatform[], getSettings: (name: string) => object) {
  const module = fileURLToPath(new URL('../../fixtures/chat-adapters.mjs', import.meta.url));
  const variables = platforms.map(({ channel, config }) => [`FAKE_${channel.toUpperCase()}`, JSON.stringify(config)]);
  return {
    adapters: { module, ...Object.fromEntries(platforms.map(({ name }) => [name, getSettings(name)])) },
    // A proxy on loopback would forward what the socket guard is there to stop.
    env: { ...Object.fromEntries(variables), NO_PROXY: '*', no_proxy: '*' } as NodeJS.ProcessEnv,
  };
}
