import { Module } from '@nestjs/common';
import { IngestionModule } from '#libs/ingestion';
import { ApprovalsController } from './approvals.controller.js';

@Module({ imports: [IngestionModule], controllers: [ApprovalsController] })
export class ApprovalsModule {}
