import { ApiProperty, ApiPropertyOptional, type ReplyReceipt } from '#libs/ingestion';

export class PauseStateResponse {
  @ApiProperty() key!: string;
  @ApiProperty() paused!: boolean;
}

export class ReplyResponse implements ReplyReceipt {
  @ApiProperty({ items: String }) messageIds!: string[];
  @ApiPropertyOptional({ const: true }) duplicate?: true;
}
