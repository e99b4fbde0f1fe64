// A run that can start at once is handed to a worker over pub/sub. A job would cost three times the Redis commands.

export const ANNOUNCEMENT_CHANNEL = 'steerq:{workers}:announcements';

export const getHandOffChannel = (workerId: string): string => `steerq:{worker:${workerId}}:hand-offs`;

/** What a worker publishes at each lease renewal, and when a hand-off or its shutdown leaves it no capacity. */
export interface Announcement {
  workerId: string;
  /** It has a free slot, and no other work waits for one. */
  hasCapacity: boolean;
  /** Its event loop had almost no idle time since its last announcement. */
  isSaturated: boolean;
}

/** It stands for the job `jobId`, which has not been added. */
export interface HandOff {
  session: string;
  jobId: string;
}
