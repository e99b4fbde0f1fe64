import { ApiProperty, ApiPropertyOptional, SenderDto, type DeliveryRetryReceipt } from '#libs/ingestion';
import {
  FAILURE_CODES,
  type ApprovalPage,
  type FailureCode,
  type FailureReport,
  type ListedApproval,
  type ListedSession,
  type SessionCounts,
  type SessionPage,
  type TenantPage,
  type TenantStats,
} from '#libs/session';
import { ApiSchema } from '../http/openapi.decorators.js';
import { DelayResponse, SESSION_STATES, type SessionStateName } from '../sessions/sessions.response.js';

const IS_INDEXING = {
  const: true,
  description: 'Sessions of an earlier version are still being indexed, so some may be missing.',
};

class FailedResponse {
  @ApiProperty() count!: number;
  @ApiProperty() at!: number;
  @ApiPropertyOptional({ enum: FAILURE_CODES }) code?: FailureCode;
  @ApiPropertyOptional() reason?: string;
}

class UndeliveredResponse {
  @ApiProperty() givenUpCount!: number;
  @ApiProperty() retryingCount!: number;
  @ApiProperty() reason!: string;
}

@ApiSchema('ListedSession')
class ListedSessionResponse implements ListedSession {
  @ApiProperty() key!: string;
  @ApiProperty({ enum: SESSION_STATES }) state!: SessionStateName;
  @ApiProperty() waiting!: number;
  @ApiProperty() lastActivityAt!: number;
  @ApiPropertyOptional() delay?: DelayResponse;
  @ApiPropertyOptional({ const: true }) paused?: true;
  @ApiPropertyOptional({ const: true }) archived?: true;
  @ApiPropertyOptional() agent?: string;
  @ApiPropertyOptional() tenant?: string;
  @ApiPropertyOptional() approvals?: number;
  @ApiPropertyOptional() tasks?: number;
  @ApiPropertyOptional({ const: true }) hasChildren?: true;
  @ApiPropertyOptional() nextScheduledAt?: number;
  @ApiPropertyOptional() lastFailureAt?: number;
  @ApiPropertyOptional() failed?: FailedResponse;
  @ApiPropertyOptional() undelivered?: UndeliveredResponse;
  @ApiPropertyOptional({ const: true }) isChild?: true;
  @ApiPropertyOptional() attachmentBytes?: number;
  @ApiPropertyOptional() sender?: SenderDto;
}

export class SessionPageResponse implements SessionPage {
  @ApiProperty({ items: ListedSessionResponse }) sessions!: ListedSessionResponse[];
  @ApiPropertyOptional() cursor?: string;
  @ApiPropertyOptional(IS_INDEXING) isIndexing?: true;
}

export class SessionCountsResponse implements SessionCounts {
  @ApiProperty() failed!: number;
  @ApiProperty() approval!: number;
  @ApiProperty() paused!: number;
  @ApiProperty() undelivered!: number;
  @ApiProperty() delayed!: number;
  @ApiProperty() running!: number;
  @ApiPropertyOptional(IS_INDEXING) isIndexing?: true;
}

@ApiSchema('ListedApproval')
class ListedApprovalResponse implements ListedApproval {
  @ApiProperty() sessionKey!: string;
  @ApiProperty() seq!: number;
  @ApiProperty() callId!: string;
  @ApiProperty() name!: string;
  @ApiProperty() args!: unknown;
  @ApiProperty() expiresAt!: number;
  @ApiPropertyOptional() taskId?: string;
  @ApiPropertyOptional() sender?: SenderDto;
  @ApiPropertyOptional() agent?: string;
  @ApiPropertyOptional() tenant?: string;
}

export class ApprovalPageResponse implements ApprovalPage {
  @ApiProperty({ items: ListedApprovalResponse }) approvals!: ListedApprovalResponse[];
  @ApiPropertyOptional() cursor?: string;
  @ApiPropertyOptional(IS_INDEXING) isIndexing?: true;
}

class RejectionResponse {
  @ApiProperty() sessionKey!: string;
  @ApiProperty() error!: string;
}

@ApiSchema('FailureReport')
export class FailureReportResponse implements FailureReport {
  @ApiProperty() count!: number;
  @ApiProperty() sessionCount!: number;
  @ApiProperty({ items: RejectionResponse }) rejections!: RejectionResponse[];
  @ApiProperty() until!: number;
  @ApiPropertyOptional() cursor?: string;
  @ApiPropertyOptional(IS_INDEXING) isIndexing?: true;
}

class UsageTotalResponse {
  @ApiProperty() runCount!: number;
  @ApiProperty() tokenCount!: number;
}

@ApiSchema('TenantStats')
class TenantResponse implements TenantStats {
  @ApiProperty() name!: string;
  @ApiProperty({ type: 'number' }) weight!: number;
  @ApiPropertyOptional() concurrency?: number;
  @ApiPropertyOptional() tokensPerDay?: number;
  @ApiProperty() runningCount!: number;
  @ApiProperty() waitingCount!: number;
  @ApiProperty() today!: UsageTotalResponse;
  @ApiProperty() month!: UsageTotalResponse;
}

export class TenantPageResponse implements TenantPage {
  @ApiProperty({ items: TenantResponse }) tenants!: TenantResponse[];
  @ApiPropertyOptional({ const: true }) isPartial?: true;
}

export class DeliveryRetryResponse implements DeliveryRetryReceipt {
  @ApiProperty() deliverySeq!: number;
  @ApiPropertyOptional({ const: true }) duplicate?: true;
}
