import { Module } from '@nestjs/common';
import { SessionsModule } from '../sessions/sessions.module.js';
import { FeedController } from './feed.controller.js';

@Module({ imports: [SessionsModule], controllers: [FeedController] })
export class FeedModule {}
