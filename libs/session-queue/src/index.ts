export { JobReconciler, type JobWriter } from './job-reconciler.js';
export { LocalRunStarter } from './local-run-starter.js';
export { QueueRegistry } from './queue-registry.js';
export { SessionQueueModule } from './session-queue.module.js';
export { SESSIONS_QUEUE } from './session-queue.producer.js';
