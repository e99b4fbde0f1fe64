import { Module } from '@nestjs/common';
import { IngestionModule } from '#libs/ingestion';
import { OperatorController } from './operator.controller.js';

@Module({ imports: [IngestionModule], controllers: [OperatorController] })
export class OperatorModule {}
