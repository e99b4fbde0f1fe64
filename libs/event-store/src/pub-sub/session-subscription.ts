import type { SessionEvent } from '#libs/session';
import type { SessionKeys } from '../keys.js';
import type { SessionCache, SessionWatcher, StepDelta } from '../session-cache.js';
import { EMPTY_VERSION, getVersionSeq } from '../stream-entry.js';
import type { DeltaPublisher } from './delta-publisher.js';
import type { EntryNotification, Notification, PubSubService } from './pub-sub.service.js';

/** Every delta after a lost one shows a gap, until the replay arrives. */
const MIN_REPLAY_INTERVAL_MS = 250;

type ChannelStatus = 'subscribing' | 'subscribed' | undefined;

/** Keeps a session's cache current while it has watchers, by applying other processes' entries and deltas. */
export class SessionSubscription {
  private logStatus: ChannelStatus;
  private deltasStatus: ChannelStatus;
  private deltaWatcherCount = 0;
  private isPaused = false;
  private replayRequestedAt = -Infinity;
  private readonly notifications: Notification[] = [];
  private readonly pause: Disposable = {
    [Symbol.dispose]: () => {
      this.isPaused = false;
      this.applyNotifications();
    },
  };

  constructor(
    private readonly keys: SessionKeys,
    private readonly cache: SessionCache,
    private readonly deltas: DeltaPublisher,
    private readonly pubSub: PubSubService,
    private readonly refreshState: () => Promise<unknown>,
  ) {}

  /** Whether Redis counts this process among the log's subscribers. */
  get isSubscribed(): boolean {
    return this.logStatus === 'subscribed' && this.pubSub.isConnected;
  }

  addWatcher(watcher: SessionWatcher): void {
    this.cache.watchers.add(watcher);
    if (watcher.onDelta && this.deltaWatcherCount++ === 0) this.subscribeToDeltas();
    if (!this.logStatus) this.subscribeToLog();
  }

  /** Returns false if it was removed already. The log stays subscribed until `unsubscribeFromLog`. */
  removeWatcher(watcher: SessionWatcher): boolean {
    if (!this.cache.watchers.delete(watcher)) return false;
    if (watcher.onDelta && --this.deltaWatcherCount === 0) this.unsubscribeFromDeltas();
    return true;
  }

  unsubscribeFromLog(): void {
    this.logStatus = undefined;
    this.pubSub.unsubscribeFromChannel(this.keys.log);
  }

  /** Buffers notifications until the result is disposed of. */
  pauseNotifications(): Disposable {
    this.isPaused = true;
    return this.pause;
  }

  /** `count` is Redis's, and so includes this process's own subscription. */
  setDeltaSubscriberCount(count: number): void {
    this.deltas.hasRemoteReaders = count > (this.deltasStatus === 'subscribed' ? 1 : 0);
    this.deltas.flushBuffer();
  }

  /** A failure is ignored, because the next lease renewal detects a cache that is still stale. */
  refreshInBackground(): void {
    this.refreshState().catch(() => {});
  }

  private subscribeToLog(): void {
    this.logStatus = 'subscribing';
    void this.pubSub.subscribeToLog(this.keys.log, this.onNotification).then(() => {
      this.logStatus &&= 'subscribed';
      // Entries that were stored before the subscription took effect were not delivered to this process.
      this.refreshInBackground();
    });
  }

  private subscribeToDeltas(): void {
    this.deltas.hasLocalReaders = true;
    this.deltasStatus = 'subscribing';
    void this.pubSub.subscribeToDeltas(this.keys.deltas, this.onNotification).then(() => {
      this.deltasStatus &&= 'subscribed';
      this.requestReplay();
    });
  }

  private requestReplay(): void {
    if (this.deltas.isPublishing) return;
    this.replayRequestedAt = performance.now();
    this.pubSub.requestReplay(this.keys.log);
  }

  private unsubscribeFromDeltas(): void {
    this.deltas.hasLocalReaders = false;
    this.deltasStatus = undefined;
    this.pubSub.unsubscribeFromChannel(this.keys.deltas);
  }

  private readonly onNotification = (notification: Notification): void => {
    this.notifications.push(notification);
    if (!this.isPaused) this.applyNotifications();
  };

  private applyNotifications(): void {
    for (const notification of this.notifications.splice(0)) {
      if (notification === 'replay') this.deltas.replayText();
      else if ('delta' in notification) this.applyDelta(notification.delta);
      else this.applyEntry(notification);
    }
  }

  private applyDelta(delta: StepDelta): void {
    const hasGap = !this.cache.applyDelta(delta);
    if (hasGap && performance.now() - this.replayRequestedAt > MIN_REPLAY_INTERVAL_MS) this.requestReplay();
  }

  private applyEntry({ previousVersion, version, serializedEvents }: EntryNotification): void {
    const { cache } = this;
    const isErasure = version === EMPTY_VERSION;
    if (previousVersion !== cache.version) {
      if (isErasure || getVersionSeq(version) > cache.state.seq) this.refreshInBackground();
    } else if (isErasure) {
      cache.catchUp({ hasDiverged: true, entries: [] });
    } else {
      cache.applyEntry(version, JSON.parse(serializedEvents) as SessionEvent[]);
    }
  }
}
