import { ApiProperty, ApiPropertyOptional } from '#libs/ingestion';
import type { UsagePage, UsageRow } from '#libs/session';
import { ApiSchema } from '../http/openapi.decorators.js';

@ApiSchema('UsageRow')
class UsageRowResponse implements UsageRow {
  @ApiProperty({ description: 'A UTC day, as YYYY-MM-DD.' }) day!: string;
  @ApiProperty() tenant!: string;
  @ApiProperty() agent!: string;
  @ApiProperty({ description: 'Empty if no model answered, and for a custom loop.' }) model!: string;
  @ApiProperty() runCount!: number;
  @ApiProperty() inputTokens!: number;
  @ApiProperty() outputTokens!: number;
}

export class UsagePageResponse implements UsagePage {
  @ApiProperty({ items: UsageRowResponse }) rows!: UsageRowResponse[];
  @ApiPropertyOptional() cursor?: string;
}
