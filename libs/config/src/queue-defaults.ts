import type { QueueSettings } from '#libs/session';
import type { Config } from './config.js';

/** The queue settings of a channel's messages, before a session's own `/queue` settings. */
export function getQueueDefaults({ messages: { queue } }: Config, channel?: string): QueueSettings {
  return {
    mode: queue.byChannel(channel) ?? queue.mode,
    debounceMs: queue.debounceMsByChannel(channel) ?? queue.debounceMs,
    cap: queue.cap,
    drop: queue.drop,
  };
}
