import { ApiProperty, ApiPropertyOptional } from '#libs/ingestion';
import type { PageMessage } from '#libs/session';
import { ApiSchema } from '../http/openapi.decorators.js';

@ApiSchema('PageMessage', { additionalProperties: true })
class PageMessageResponse implements Pick<PageMessage, 'role' | 'seq' | 'at' | 'text'> {
  @ApiProperty({ enum: ['user', 'assistant'], description: 'A `user` message also has the fields of a Message.' })
  role!: PageMessage['role'];
  @ApiProperty() seq!: number;
  @ApiProperty() at!: number;
  @ApiProperty() text!: string;
  @ApiPropertyOptional({ const: true }) edited?: true;
  @ApiPropertyOptional({ description: 'The `seq` at which a run started with it.' }) startedSeq?: number;
  @ApiPropertyOptional({ description: 'The `seq` at which it joined a run.' }) steeredSeq?: number;
  @ApiPropertyOptional({ description: "A reply's run. An operator's reply has none." }) runId?: string;
  @ApiPropertyOptional({ const: true, description: 'Its run was aborted while it streamed.' }) partial?: true;
}

export class MessagePageResponse {
  @ApiProperty({ items: PageMessageResponse }) messages!: PageMessageResponse[];
  @ApiPropertyOptional() before?: number;
  @ApiProperty({ description: 'The page reflects the log up to here.' }) seq!: number;
  @ApiPropertyOptional({ description: "The `seq` of the active run's `run.started`." }) runSeq?: number;
}
