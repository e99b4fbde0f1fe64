/** What all of a service's processes are doing. Times are in milliseconds since the Unix epoch. */
export interface Stats {
  at: number;
  /** Those alive now, oldest first. */
  workers: WorkerStats[];
  backlog: {
    /** Sessions that have been due for a second or more and have no worker, or whose worker has died. */
    sessions: number;
    /** For how long the first of them has been overdue. */
    oldestMs: number;
    /** Sessions with a reply or notice yet to be delivered. */
    undelivered: number;
    /** Runs that wait for their model. */
    delayed: number;
  };
  stepMs: number;
  /** One for each step of the last 15 minutes, oldest first. The last is still growing. */
  points: StatsPoint[];
}

export interface WorkerStats {
  /** The `owner` of its runs starts with this. */
  id: string;
  host: string;
  pid: number;
  startedAt: number;
  runs: number;
  capacity: number;
}

/** Counts of messages. */
export interface Counts {
  accepted: number;
  answered: number;
  failed: number;
  /** How many were taken by a run. */
  waited: number;
  /** The sum of their waits since arrival. */
  waitMs: number;
  maxWaitMs: number;
}

export interface StatsPoint extends Counts {
  /** When the step began. */
  at: number;
}

/** A tenant's settings, its load now, and its usage. Days and months are those of UTC. */
export interface TenantStats {
  name: string;
  weight: number;
  concurrency?: number;
  tokensPerDay?: number;
  runningCount: number;
  /** The sessions that wait for a worker's slot, or for the tenant's `concurrency`. */
  waitingCount: number;
  today: { runCount: number; tokenCount: number };
  month: { runCount: number; tokenCount: number };
}

export interface TenantPage {
  /** Those with work now or usage this month, by name. */
  tenants: TenantStats[];
  /** There are too many tenants, so some are missing, or lack their usage. */
  isPartial?: true;
}
