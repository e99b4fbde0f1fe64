import { Module } from '@nestjs/common';
import { RunnerModule } from '#libs/runner';
import { LocalRunStarter } from '../local-run-starter.js';
import { SessionQueueModule } from '../session-queue.module.js';
import { HandOffReceiver } from './hand-off-receiver.service.js';
import { LocalRunStarterService } from './local-run-starter.service.js';
import { RelayService } from './relay.service.js';
import { SessionWaker } from './session-waker.service.js';
import { SweeperService } from './sweeper.service.js';
import { WakeUpProcessor } from './wake-up.processor.js';

/** The consumer side: the four ways in which a worker comes to claim a session. */
@Module({
  imports: [SessionQueueModule, RunnerModule],
  providers: [
    WakeUpProcessor,
    HandOffReceiver,
    SweeperService,
    SessionWaker,
    RelayService,
    { provide: LocalRunStarter, useClass: LocalRunStarterService },
  ],
  exports: [LocalRunStarter],
})
export class SessionQueueWorkerModule {}
