import { ApiProperty, IsFlag, IsIntInRange, IsNested, IsNonBlankString, IsOptional, SenderDto } from '#libs/ingestion';
import type { ApprovalDecisionInput, Sender } from '#libs/session';
import { MAX_SEQ } from '../sessions/sessions.dto.js';

const MAX_REASON_CHARS = 2000;

export class DecisionDto implements ApprovalDecisionInput {
  @ApiProperty({ description: 'Whether the call may run.' })
  @IsFlag()
  approve!: boolean;

  @ApiProperty({
    description: 'The `seq` of the `approval.requested` event. Required once several requests have had the call id.',
  })
  @IsOptional()
  @IsIntInRange(0, MAX_SEQ)
  request?: number;

  @ApiProperty({ description: 'Why. The model is told the reason for a denial.' })
  @IsOptional()
  @IsNonBlankString(MAX_REASON_CHARS)
  reason?: string;

  @ApiProperty({ description: 'Who decides. Their role must allow it.' })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;
}
