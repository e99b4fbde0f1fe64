import {
  ApiProperty,
  IsFlag,
  IsIntInRange,
  IsLabel,
  IsOneOf,
  IsOptional,
  IsPathSegment,
  Matches,
  ValidateIf,
} from '#libs/ingestion';
import { normalizeName } from '#libs/config';
import { applyDecorators } from '@nestjs/common';
import { SESSION_STATUSES, type SessionStatus } from '#libs/session';

export const DEFAULT_SESSIONS_PER_PAGE = 50;
const MAX_SESSIONS_PER_PAGE = 500;
/** For the requests that load each session's state. */
export const MAX_LOADED_SESSIONS = 100;

const FAILURE_STATUSES = ['failed', 'undelivered'] as const;

const IsOptionalLabel = (description: string): PropertyDecorator =>
  applyDecorators(ApiProperty({ description }), IsOptional(), IsLabel());

const IsSearch = (): PropertyDecorator =>
  IsOptionalLabel(
    "Only sessions with this text in their key, or in their latest sender's name or id, in any letter case.",
  );
const IsTenant = (): PropertyDecorator => IsOptionalLabel("Only this tenant's sessions.");
const IsAgent = (): PropertyDecorator => IsOptionalLabel("Only this agent's sessions.");

const IsCursor = (): PropertyDecorator =>
  applyDecorators(
    ApiProperty({ description: 'The `cursor` of the page before.' }),
    IsOptional(),
    Matches(/^\d{0,16}$/, { message: 'must be the `cursor` of an earlier page' }),
  );

const IsPageSize = (maximum: number): PropertyDecorator =>
  applyDecorators(
    ApiProperty({ description: `The number of sessions in the page; ${DEFAULT_SESSIONS_PER_PAGE} by default.` }),
    IsOptional(),
    IsIntInRange(1, maximum),
  );

export class FilterQuery {
  @IsSearch() search?: string;
  @IsTenant() tenant?: string;
  @IsAgent() agent?: string;
}

export class ListSessionsQuery implements FilterQuery {
  @ApiProperty({ description: 'Only sessions with this status.' })
  @IsOptional()
  @ValidateIf((_query, status) => status !== '')
  @IsOneOf(SESSION_STATUSES, normalizeName)
  status?: SessionStatus;

  @IsSearch() search?: string;
  @IsTenant() tenant?: string;
  @IsAgent() agent?: string;
  @IsCursor() cursor?: string;
  @IsPageSize(MAX_SESSIONS_PER_PAGE) limit?: number;
}

export class ListApprovalsQuery implements FilterQuery {
  @IsSearch() search?: string;
  @IsTenant() tenant?: string;
  @IsAgent() agent?: string;
  @IsCursor() cursor?: string;
  @IsPageSize(MAX_LOADED_SESSIONS) limit?: number;
}

export class FailureSelectionDto implements FilterQuery {
  @ApiProperty({ description: '`failed` selects failed messages, and `undelivered` given-up deliveries.' })
  @IsOneOf(FAILURE_STATUSES, normalizeName)
  status!: (typeof FAILURE_STATUSES)[number];

  @ApiProperty({ description: 'Only the session with this key. It excludes `search`, `tenant`, `agent` and `cursor`.' })
  @IsOptional()
  @IsPathSegment()
  session?: string;

  @IsSearch() search?: string;
  @IsTenant() tenant?: string;
  @IsAgent() agent?: string;

  @ApiProperty({
    description: 'Only failures at or before this time, in milliseconds since the Unix epoch; now by default.',
  })
  @IsOptional()
  @IsIntInRange(0, Number.MAX_SAFE_INTEGER)
  until?: number;

  @ApiProperty({ description: 'Counts the selection, and changes nothing.' })
  @IsOptional()
  @IsFlag()
  dryRun?: boolean;

  @IsCursor() cursor?: string;
}
