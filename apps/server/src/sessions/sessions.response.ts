import { ApiProperty, ApiPropertyOptional, QuoteAuthorDto, QuoteDto, RouteDto, SenderDto } from '#libs/ingestion';
import {
  DROP_POLICIES,
  DELAY_REASONS,
  FAILURE_CODES,
  FINAL_STATUSES,
  type DelayReason,
  type FailedRun,
  type FailureCode,
  MODES,
  type Approval,
  type Attachment,
  type Message,
  type MessageKind,
  type Mode,
  type QueueSettings,
  type SessionEvent,
  type SessionView,
  type Status,
  type Usage,
} from '#libs/session';
import { ScheduleResponse, TaskResponse } from '../background/background.response.js';
import { ApiSchema } from '../http/openapi.decorators.js';

export const SESSION_STATES = ['idle', 'running'] as const;
export type SessionStateName = (typeof SESSION_STATES)[number];

class AttachmentResponse implements Attachment {
  @ApiProperty() id!: string;
  @ApiProperty() mediaType!: string;
  @ApiProperty() size!: number;
  @ApiPropertyOptional() name?: string;
}

class ReplyResponse {
  @ApiProperty() text!: string;
  @ApiPropertyOptional({ items: AttachmentResponse }) attachments?: AttachmentResponse[];
}

class NoticeResponse {
  @ApiProperty() text!: string;
  @ApiPropertyOptional({ enum: FAILURE_CODES }) code?: FailureCode;
}

export class DelayResponse {
  @ApiProperty({ enum: DELAY_REASONS }) reason!: DelayReason;
  @ApiProperty() since!: number;
}

@ApiSchema('Message')
export class MessageResponse implements Message {
  @ApiProperty() id!: string;
  @ApiProperty() seq!: number;
  @ApiProperty() text!: string;
  @ApiProperty() commands!: boolean;
  @ApiProperty({ enum: ['scheduled', 'queued', 'active', ...FINAL_STATUSES] }) status!: Status;
  @ApiPropertyOptional({ enum: MODES }) mode?: Mode;
  @ApiPropertyOptional() sender?: SenderDto;
  @ApiPropertyOptional() route?: RouteDto;
  @ApiPropertyOptional({ items: AttachmentResponse }) attachments?: AttachmentResponse[];
  @ApiPropertyOptional() transcript?: string;
  @ApiPropertyOptional() retryOf?: string;
  @ApiPropertyOptional() replaces?: string;
  @ApiPropertyOptional({ enum: ['event'] }) kind?: MessageKind;
  @ApiPropertyOptional({ const: false }) wake?: false;
  @ApiPropertyOptional() scheduledAt?: number;
  @ApiPropertyOptional() scheduleId?: string;
  @ApiPropertyOptional() taskId?: string;
  @ApiPropertyOptional() replyTo?: QuoteDto;
  @ApiPropertyOptional() forwardedFrom?: QuoteAuthorDto;
  @ApiPropertyOptional() sentAt?: number;
  @ApiPropertyOptional() reply?: ReplyResponse;
  @ApiPropertyOptional() notice?: NoticeResponse;
  @ApiPropertyOptional({ const: true }) duplicate?: true;
}

class SettingsResponse implements QueueSettings {
  @ApiProperty({ enum: MODES }) mode!: Mode;
  @ApiProperty() debounceMs!: number;
  @ApiProperty() cap!: number;
  @ApiProperty({ enum: DROP_POLICIES }) drop!: QueueSettings['drop'];
}

class ApprovalResponse implements Omit<Approval, 'args'> {
  @ApiProperty() seq!: number;
  @ApiProperty() callId!: string;
  @ApiProperty() name!: string;
  @ApiPropertyOptional({ description: 'Absent in the `chat` view.' }) args?: unknown;
  @ApiProperty() expiresAt!: number;
}

class UsageResponse implements Usage {
  @ApiProperty() inputTokens!: number;
  @ApiProperty() outputTokens!: number;
  @ApiPropertyOptional() cacheReadTokens?: number;
  @ApiPropertyOptional() cacheWriteTokens?: number;
  @ApiPropertyOptional() reasoningTokens?: number;
}

@ApiSchema('Session')
export class SessionResponse implements Omit<SessionView, 'approvals' | 'tenant' | 'tasks'> {
  @ApiProperty() key!: string;
  @ApiProperty() seq!: number;
  @ApiProperty({ enum: SESSION_STATES }) state!: SessionStateName;
  @ApiProperty() settings!: SettingsResponse;
  @ApiProperty({ items: MessageResponse }) waiting!: MessageResponse[];
  @ApiPropertyOptional({ items: MessageResponse }) scheduled?: MessageResponse[];
  @ApiPropertyOptional({ items: ScheduleResponse }) schedules?: ScheduleResponse[];
  @ApiPropertyOptional({ items: TaskResponse }) tasks?: TaskResponse[];
  @ApiPropertyOptional() parentKey?: string;
  @ApiPropertyOptional({ items: ApprovalResponse }) approvals?: ApprovalResponse[];
  @ApiPropertyOptional() delay?: DelayResponse;
  @ApiPropertyOptional({ const: true }) paused?: true;
  @ApiPropertyOptional() agent?: string;
  @ApiPropertyOptional() tenant?: string;
  @ApiPropertyOptional() usage?: UsageResponse;
}

@ApiSchema('Event', { additionalProperties: true })
export class EventResponse implements Pick<SessionEvent, 'seq' | 'type' | 'at'> {
  @ApiProperty() seq!: number;
  @ApiProperty({ type: 'string' }) type!: SessionEvent['type'];
  @ApiProperty() at!: number;
}

export class EventPageResponse {
  @ApiProperty({ items: EventResponse }) events!: EventResponse[];
}

@ApiSchema('FailedRun')
class FailedRunResponse implements FailedRun {
  @ApiProperty() runId!: string;
  @ApiProperty() failedAt!: number;
  @ApiPropertyOptional({ enum: FAILURE_CODES }) code?: FailureCode;
  @ApiProperty({ items: String }) messageIds!: string[];
}

export class FailuresResponse {
  @ApiProperty({ items: FailedRunResponse }) failures!: FailedRunResponse[];
}

export class SessionKeyResponse {
  @ApiProperty() key!: string;
}

export class ImportResponse {
  @ApiProperty() key!: string;
  @ApiProperty() seq!: number;
}
