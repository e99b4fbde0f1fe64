// What the main thread and the watchdog thread share.
import type { UserCodeScope } from '#libs/common/user-code';
import type { ConnectionSettings } from '#libs/redis';

/** The indexes of `WatchdogSettings.counters`. */
export const HEARTBEAT_COUNT = 0;
export const EXIT_REPORT_COUNT = 1;

/** The diagnostics channel on which the main thread fills in a `MainThreadSample`. */
export const SAMPLE_CHANNEL = 'steerq:watchdog:sample';

export interface MainThreadSample {
  scope?: UserCodeScope;
  stack?: string;
}

/** The thread writes it to standard error, because the block may never end, and posts it to the main thread. */
export interface ThreadLogEntry {
  level: 'warn' | 'error';
  fields: object;
  message: string;
}

export interface ScriptCall {
  lua: string;
  keys: string[];
  args: (string | number)[];
}

export interface WatchdogSettings {
  counters: Int32Array;
  connection: ConnectionSettings;
  heartbeatIntervalMs: number;
  leaseMs: number;
  maxBlockMs: number;
  /** They renew everything that the worker holds. */
  renewalCalls: ScriptCall[];
  /** They end the worker's leases, and take the session that caused it as a further argument. */
  expiryCalls: ScriptCall[];
}
