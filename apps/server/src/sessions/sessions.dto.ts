import { ApiProperty, IsIntInRange, IsNested, IsOneOf, IsOptional, IsQueryFlag, SenderDto } from '#libs/ingestion';
import { FAILURE_CODES, type FailureCode, type Sender } from '#libs/session';

export const MAX_EVENTS_PER_PAGE = 1000;
export const MAX_SEQ = Number.MAX_SAFE_INTEGER;

export class WaitQuery {
  @ApiProperty({ description: "Holds the answer until the message's status is final, for five minutes at most." })
  @IsOptional()
  @IsQueryFlag()
  wait?: boolean;
}

export class RetryQuery extends WaitQuery {
  @ApiProperty({ description: 'Also retries the messages that failed with it, so that they get one answer.' })
  @IsOptional()
  @IsQueryFlag()
  wholeRun?: boolean;
}

export class FailuresQuery {
  @ApiProperty({ description: 'Only runs that failed at or after this time, in milliseconds since the Unix epoch.' })
  @IsOptional()
  @IsIntInRange(0, Number.MAX_SAFE_INTEGER)
  since?: number;

  @IsOptional()
  @IsOneOf(FAILURE_CODES, (text) => text.trim().toLowerCase())
  code?: FailureCode;
}

export class EventsQuery {
  @ApiProperty({ description: 'Only events with a greater `seq`. On a stream, `Last-Event-ID` overrides it.' })
  @IsOptional()
  @IsIntInRange(0, MAX_SEQ)
  after?: number;

  @ApiProperty({ description: `The size of the page; ${MAX_EVENTS_PER_PAGE} by default. A stream ignores it.` })
  @IsOptional()
  @IsIntInRange(1, MAX_EVENTS_PER_PAGE)
  limit?: number;
}

export class StopDto {
  @ApiProperty({ description: 'Who asks. Their role must allow `/stop`.' })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;
}
