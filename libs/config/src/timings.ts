/** The durations of failure detection and recovery, in milliseconds. They depend on each other, so they scale together. */
export class Timings {
  /** A run's lease, after which another worker may take the run over. */
  readonly runLeaseMs: number;
  /** An outlet's leader lease, and the lock on a delivery job. */
  readonly leaderLeaseMs: number;
  readonly leaseRenewalIntervalMs: number;
  /** How often the main thread shows the watchdog thread that its event loop is not blocked. */
  readonly heartbeatIntervalMs: number;
  /** The time that a BullMQ job has to be processed before a sweeper treats it as lost. */
  readonly jobGraceMs: number;
  readonly sweepIntervalMs: number;
  /** After an outage every lease has expired, and live workers have this long to renew theirs. */
  readonly takeoverGraceMs: number;
  /** A model call is safe to repeat, so a draining worker waits only this long for one. */
  readonly modelCallGraceMs: number;
  /** An event stream that is idle this long gets a keep-alive comment, or is closed if its client has stalled. */
  readonly streamIdleMs: number;

  constructor(scale = 1) {
    if (!(scale > 0 && scale < Infinity)) throw new RangeError(`The time scale must be above 0, and is ${scale}.`);
    const scaleDuration = (ms: number): number => Math.round(ms * scale);
    this.runLeaseMs = scaleDuration(3500);
    this.leaderLeaseMs = scaleDuration(4000);
    this.leaseRenewalIntervalMs = scaleDuration(500);
    this.heartbeatIntervalMs = scaleDuration(250);
    this.jobGraceMs = scaleDuration(1000);
    this.sweepIntervalMs = scaleDuration(400);
    this.takeoverGraceMs = scaleDuration(2000);
    this.modelCallGraceMs = scaleDuration(3000);
    this.streamIdleMs = scaleDuration(15_000);
  }
}
