// A separate entry point, so that a process without the worker role does not load the runner.
export { SessionQueueWorkerModule } from './session-queue-worker.module.js';
