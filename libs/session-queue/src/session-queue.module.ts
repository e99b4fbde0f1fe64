import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';
import { HandOffSender } from './hand-off/hand-off-sender.js';
import { JobReconciler } from './job-reconciler.js';
import { QueueRegistry } from './queue-registry.js';
import { SessionQueueProducer, SESSIONS_QUEUE } from './session-queue.producer.js';

/** The producer side, for every role: any commit may add or remove a job. */
@Module({
  imports: [
    BullModule.registerQueueAsync({
      name: SESSIONS_QUEUE,
      inject: [RedisConnections],
      useFactory: ({ jobs }: RedisConnections) => ({
        connection: jobs,
        prefix: '{steerq:jobs}',
        // Nothing reads BullMQ's own event stream, and it would retain job ids and names.
        streams: { events: { maxLen: 100 } },
      }),
    }),
  ],
  providers: [SessionQueueProducer, HandOffSender, JobReconciler, QueueRegistry],
  exports: [SessionQueueProducer, JobReconciler, QueueRegistry, BullModule],
})
export class SessionQueueModule {}
