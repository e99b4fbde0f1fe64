import { Module } from '@nestjs/common';
import { IngestionModule } from '#libs/ingestion';
import { SchedulesController } from './schedules.controller.js';
import { TasksController } from './tasks.controller.js';

@Module({ imports: [IngestionModule], controllers: [SchedulesController, TasksController] })
export class BackgroundModule {}
