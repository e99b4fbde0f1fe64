import { Global, Module } from '@nestjs/common';
import { RetentionSchedulerModule } from '#libs/retention';
import { RunnerModule, RunnerService } from '#libs/runner';
import { SessionQueueWorkerModule } from '#libs/session-queue/worker';
import { WorkerStatus } from '#libs/telemetry';

/** The worker role. It is global because other modules inject `LocalRunStarter` and `WorkerStatus` where they exist. */
@Global()
@Module({
  imports: [RunnerModule, SessionQueueWorkerModule, RetentionSchedulerModule],
  providers: [{ provide: WorkerStatus, useExisting: RunnerService }],
  exports: [SessionQueueWorkerModule, WorkerStatus],
})
export class WorkerModule {}
