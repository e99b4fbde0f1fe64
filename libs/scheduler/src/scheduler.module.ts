import { Module } from '@nestjs/common';
import { SchedulerRepository } from './scheduler.repository.js';

@Module({ providers: [SchedulerRepository], exports: [SchedulerRepository] })
export class SchedulerModule {}
