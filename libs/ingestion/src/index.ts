export { ApprovalService } from './approval.service.js';
export { authorizeSender } from './authorize-sender.js';
export { ChatMigrationRepository } from './chat-migration.repository.js';
export { DeliveryRetryService, type DeliveryRetryReceipt } from './delivery-retry.service.js';
export { EditMessageDto, PostMessageDto, RouteDto, SenderDto } from './dto/message.dto.js';
export { IngestionModule } from './ingestion.module.js';
export { IngestionService } from './ingestion.service.js';
export type { MessageSource } from './message-source.js';
export { OperatorService, type ReplyReceipt } from './operator.service.js';
export { RetryService } from './retry.service.js';
export { RewindDto } from './dto/rewind.dto.js';
export { RewindService } from './rewind.service.js';
export { MAX_FILES, type AttachmentLimits, type Upload } from './uploads.js';
export { ApiProperty, ApiPropertyOptional, getPropertySchemas } from './validation/api-property.js';
export { getMetadataStorage, IsOptional, Matches, ValidateIf } from './validation/class-validator.js';
export {
  IsFlag,
  IsIntInRange,
  IsLabel,
  IsNested,
  IsNonBlankString,
  IsOneOf,
  IsPathSegment,
  IsPrivateContext,
  IsQueryFlag,
  PATH_SEGMENT,
} from './validation/decorators.js';
export { getFieldRules } from './validation/field-rules.js';
export { parseDto } from './validation/parse-dto.js';
export { parseJson } from './validation/parse-json.js';
export { PutScheduleDto } from './dto/schedule.dto.js';
export { ScheduleService } from './schedule.service.js';
export { assertCommandAllowed, createTenantSelection } from './policy.js';
export { QuoteAuthorDto, QuoteDto } from './dto/quote.dto.js';
export { detectMediaType, isGenericMediaType } from './detect-media-type.js';
