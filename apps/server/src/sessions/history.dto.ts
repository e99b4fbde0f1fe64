import { ApiProperty, IsIntInRange, IsOptional } from '#libs/ingestion';
import { MAX_SEQ } from './sessions.dto.js';

export const DEFAULT_MESSAGES_PER_PAGE = 50;
const MAX_MESSAGES_PER_PAGE = 500;

export class MessagesQuery {
  @ApiProperty({ description: 'Only messages with a lower `seq`, such as the `before` of the previous page.' })
  @IsOptional()
  @IsIntInRange(0, MAX_SEQ)
  before?: number;

  @ApiProperty({ description: `The size of the page; ${DEFAULT_MESSAGES_PER_PAGE} by default.` })
  @IsOptional()
  @IsIntInRange(1, MAX_MESSAGES_PER_PAGE)
  limit?: number;
}
