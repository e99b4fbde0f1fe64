import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { isPermanentError, PERMANENT_ERROR_DELAY_MS, REDIS_RETRY_DELAY_MS, RedisConnections } from '#libs/redis';
import type { StepDelta } from '../session-cache.js';
import type { StreamVersion } from '../stream-entry.js';

export interface EntryNotification {
  previousVersion: StreamVersion;
  version: StreamVersion;
  serializedEvents: string;
}

/** Only a hint: it may be late, repeated or lost. */
export type Notification = EntryNotification | { delta: StepDelta } | 'replay';

/** Published on a log's channel. It has the form of an entry that precedes every log, which 0.1.0 ignores. */
const REPLAY_REQUEST = 'replay 0-1 []';

const ignoreError = (): void => {};

/** The process's one subscriber connection. */
@Injectable()
export class PubSubService {
  /** Prefixes each published delta, so that the publisher can skip its own. */
  private readonly publisherId = randomUUID();
  private readonly listeners = new Map<string, (payload: string) => void>();

  constructor(private readonly redis: RedisConnections) {
    redis.subscriber.on('smessage', (channel: string, payload: string) =>
      this.listeners.get(channel.slice(redis.channelPrefix.length))?.(payload),
    );
  }

  get isConnected(): boolean {
    return this.redis.subscriber.status === 'ready';
  }

  subscribeToLog(channel: string, onNotification: (notification: Notification) => void): Promise<void> {
    return this.subscribeToChannel(channel, (payload) => {
      if (payload === REPLAY_REQUEST) return onNotification('replay');
      const [previousVersion, version] = payload.split(' ', 2) as [StreamVersion, StreamVersion];
      const serializedEvents = payload.slice(previousVersion.length + version.length + 2);
      onNotification({ previousVersion, version, serializedEvents });
    });
  }

  subscribeToDeltas(channel: string, onNotification: (notification: Notification) => void): Promise<void> {
    return this.subscribeToChannel(channel, (payload) => {
      if (payload.startsWith(this.publisherId)) return;
      onNotification({ delta: JSON.parse(payload.slice(this.publisherId.length)) as StepDelta });
    });
  }

  unsubscribeFromChannel(channel: string): void {
    if (this.listeners.delete(channel))
      this.redis.subscriber.sunsubscribe(this.getChannelName(channel)).catch(ignoreError);
  }

  /** Unsubscribes, and resolves once the listener has had every message that Redis sent before that. */
  async drainChannel(channel: string): Promise<void> {
    await this.redis.subscriber.sunsubscribe(this.getChannelName(channel)).catch(ignoreError);
    this.listeners.delete(channel);
  }

  publishDelta(channel: string, delta: StepDelta): void {
    void this.publishMessage(channel, this.publisherId + JSON.stringify(delta));
  }

  /** Asks the run's owner, which subscribes to the log, for the text that it has streamed so far. */
  requestReplay(logChannel: string): void {
    void this.publishMessage(logChannel, REPLAY_REQUEST);
  }

  /** A connection that only reads cannot detect a dead peer. A cluster client pings its own connections. */
  pingConnection(): void {
    if (this.isConnected && !this.redis.subscriber.isCluster) this.redis.subscriber.ping().catch(ignoreError);
  }

  /** Resolves to the number of receivers, and never rejects. During an outage the message is dropped and not queued. */
  publishMessage(channel: string, payload: string): Promise<number> {
    if (!this.redis.isReachable) return Promise.resolve(0);
    this.redis.batchWrites();
    return this.redis.commands.spublish(this.getChannelName(channel), payload).then(Number, () => 0);
  }

  private getChannelName(channel: string): string {
    return this.redis.channelPrefix + channel;
  }

  async subscribeToChannel(channel: string, listener: (payload: string) => void): Promise<void> {
    this.listeners.set(channel, listener);
    while (this.listeners.get(channel) === listener) {
      try {
        await this.redis.subscriber.ssubscribe(this.getChannelName(channel));
        return;
      } catch (error) {
        // A cluster client rejects while it has no connection to the channel's node.
        // No request fails for a permanent error, because lease renewal also detects new entries.
        const isPermanent = isPermanentError(error);
        if (isPermanent) warnThrottled({ err: error }, 'Redis refused a subscription; retrying');
        await this.redis.waitBeforeRetry(isPermanent ? PERMANENT_ERROR_DELAY_MS : REDIS_RETRY_DELAY_MS);
      }
    }
  }
}
