import {
  ApiProperty,
  IsIntInRange,
  IsNested,
  IsNonBlankString,
  IsOptional,
  IsPathSegment,
  RouteDto,
  SenderDto,
} from '#libs/ingestion';
import { MAX_TEXT_CHARS, type OperatorReply, type Route, type Sender } from '#libs/session';
import { MAX_SEQ } from '../sessions/sessions.dto.js';

export class PauseDto {
  @ApiProperty({ description: 'Who asks, for the log.' })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;
}

export class ReplyDto implements OperatorReply {
  @ApiProperty({ description: 'Makes the post idempotent while the pause lasts.' })
  @IsOptional()
  @IsPathSegment()
  id?: string;

  @ApiProperty({ description: 'The reply.' })
  @IsNonBlankString(MAX_TEXT_CHARS)
  text!: string;

  @ApiProperty({ description: 'The person who wrote it.' })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;

  @ApiProperty({ description: 'Where it goes. The default is the route of what waits, else of the last reply.' })
  @IsOptional()
  @IsNested(RouteDto)
  route?: Route;

  @ApiProperty({
    description: 'It answers only the messages up to this `seq`. The default is all that wait on its route.',
  })
  @IsOptional()
  @IsIntInRange(0, MAX_SEQ)
  upTo?: number;
}
