import { ApiProperty, IsLabel, IsOptional, Matches } from '#libs/ingestion';
import { MAX_DAY_COUNT } from './day-range.js';

export class UsageQuery {
  @ApiProperty({ description: 'Only this tenant, in any letter case. A key may name only its own.' })
  @IsOptional()
  @IsLabel()
  tenant?: string;

  @ApiProperty({ description: 'The first UTC day, as YYYY-MM-DD. The default is the first of the month of `to`.' })
  @IsOptional()
  @IsLabel()
  from?: string;

  @ApiProperty({ description: `The last UTC day; today by default. The range has ${MAX_DAY_COUNT} days at most.` })
  @IsOptional()
  @IsLabel()
  to?: string;

  @ApiProperty({ description: 'The `cursor` of the previous page.' })
  @IsOptional()
  @Matches(/^[\w-]*$/, { message: 'must be the `cursor` of an earlier page' })
  cursor?: string;
}
