import { Module } from '@nestjs/common';
import { SteeringService } from './steering.service.js';

@Module({ providers: [SteeringService], exports: [SteeringService] })
export class SteeringModule {}
