import { Module } from '@nestjs/common';
import { OutletsModule } from '#libs/channels';
import { PostedUpdatesService } from '../channels/posted-updates.service.js';

/** The channels role: the bots, and the delivery of the outbox. */
@Module({ imports: [OutletsModule], providers: [PostedUpdatesService] })
export class ChannelsModule {}
