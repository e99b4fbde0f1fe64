import { ApiProperty, IsIntInRange, IsOptional, Matches } from '#libs/ingestion';
import { MAX_EVENTS_PER_PAGE } from '../sessions/sessions.dto.js';

export class FeedPageQuery {
  @ApiProperty({
    description:
      'The `cursor` of the previous page. Without it, the oldest events come first. On a stream, `Last-Event-ID` overrides it.',
  })
  @IsOptional()
  @Matches(/^[\s\w.-]*$/, { message: 'must be the `cursor` of an earlier page' })
  cursor?: string;

  @ApiProperty({ description: `The most events in the page; ${MAX_EVENTS_PER_PAGE} by default.` })
  @IsOptional()
  @IsIntInRange(1, MAX_EVENTS_PER_PAGE)
  limit?: number;
}
