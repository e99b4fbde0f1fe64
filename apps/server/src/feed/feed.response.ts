import { ApiProperty, ApiPropertyOptional } from '#libs/ingestion';
import type { FeedEvent, FeedPage } from '#libs/session';
import { ApiSchema } from '../http/openapi.decorators.js';

@ApiSchema('FeedEvent', { additionalProperties: true })
class FeedEventResponse implements Pick<FeedEvent, 'sessionKey' | 'tenant' | 'seq' | 'type' | 'at'> {
  @ApiProperty() sessionKey!: string;
  @ApiProperty() tenant!: string;
  @ApiProperty() seq!: number;
  @ApiProperty({ type: 'string' }) type!: FeedEvent['type'];
  @ApiProperty() at!: number;
}

export class FeedPageResponse implements Omit<FeedPage, 'events'> {
  @ApiProperty({ items: FeedEventResponse }) events!: FeedEventResponse[];
  @ApiProperty() cursor!: string;
  @ApiPropertyOptional({ const: true }) hasMore?: true;
}
