export { FAIR_QUEUE_KEY_NAMES, type FairQueueEntry } from './fair-queue.js';
export { SchedulerModule } from './scheduler.module.js';
export { NEW_RUN_PRIORITY_OFFSET, RUN_SCHEDULER, SchedulerRepository } from './scheduler.repository.js';
export { TenantScheduler } from './tenant-scheduler.js';
