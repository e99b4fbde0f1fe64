import { Module } from '@nestjs/common';
import { SchedulerModule } from '#libs/scheduler';
import { SessionQueueModule } from '#libs/session-queue';
import { DeliveryQueueProducer } from './delivery-queue.producer.js';
import { DeliverySweeper } from './delivery.sweeper.js';
import { DeliveryWorker } from './delivery.worker.js';

/** Every role imports it once an outlet is configured, because any commit may queue a delivery. */
@Module({
  imports: [SchedulerModule, SessionQueueModule],
  providers: [DeliveryQueueProducer, DeliveryWorker, DeliverySweeper],
  exports: [DeliveryWorker, DeliverySweeper],
})
export class DeliveryModule {}
