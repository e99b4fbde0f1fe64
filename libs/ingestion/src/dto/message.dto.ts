import { normalizeName } from '#libs/config';
import {
  MAX_TEXT_CHARS,
  MODES,
  parseMode,
  type MessageKind,
  type Mode,
  type Quote,
  type QuoteAuthor,
  type Route,
  type Sender,
} from '#libs/session';
import { MAX_FILES, type Upload } from '../uploads.js';
import { ApiProperty } from '../validation/api-property.js';
import { IsOptional } from '../validation/class-validator.js';
import {
  IsDueTime,
  IsFlag,
  IsLabel,
  IsNested,
  IsNestedArray,
  IsNonBlankString,
  IsOneOf,
  IsPathSegment,
  IsPrivateContext,
} from '../validation/decorators.js';
import { AttachmentDto } from './attachment.dto.js';
import { QuoteAuthorDto, QuoteDto } from './quote.dto.js';

export class SenderDto implements Sender {
  @ApiProperty({ description: "The sender's id on their platform." })
  @IsOptional()
  @IsLabel()
  id?: string;

  @ApiProperty({ description: 'The name that the model sees.' })
  @IsOptional()
  @IsLabel()
  name?: string;

  @ApiProperty({ description: 'One of `access.roles`. It limits the commands and tools that the sender may use.' })
  @IsOptional()
  @IsLabel()
  role?: string;
}

export class RouteDto implements Route {
  @ApiProperty({ description: 'The platform, such as `telegram`.' })
  @IsOptional()
  @IsLabel()
  channel?: string;

  @ApiProperty({ description: "Which of the bot's accounts there." })
  @IsOptional()
  @IsLabel()
  account?: string;

  @ApiProperty({ description: 'The chat, group or room.' })
  @IsOptional()
  @IsLabel()
  chat?: string;

  @ApiProperty({ description: 'The thread or topic in it.' })
  @IsOptional()
  @IsLabel()
  thread?: string;
}

export class PostMessageDto {
  @ApiProperty({ description: 'Makes the post idempotent within its session.' })
  @IsOptional()
  @IsPathSegment()
  id?: string;

  @ApiProperty({ description: 'The message, or a command such as `/stop`.' })
  @IsNonBlankString(MAX_TEXT_CHARS)
  text!: string;

  @ApiProperty({ description: "What happens if a run is active. The default is the session's mode." })
  @IsOptional()
  @IsOneOf(MODES, parseMode)
  mode?: Mode;

  @ApiProperty({ description: 'Who wrote it.' })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;

  @ApiProperty({ description: 'Where it came from, and so where its answer goes.' })
  @IsOptional()
  @IsNested(RouteDto)
  route?: Route;

  @ApiProperty({ description: '`false` makes the text plain text, whatever it starts with.' })
  @IsOptional()
  @IsFlag()
  commands?: boolean;

  @ApiProperty({ description: 'Images and other files for the model.' })
  @IsOptional()
  @IsNestedArray(AttachmentDto, MAX_FILES)
  attachments?: Upload[];

  @ApiProperty({ description: 'One of `agents`. The first message fixes the agent of its session.' })
  @IsOptional()
  @IsLabel()
  agent?: string;

  @ApiProperty({ description: 'For the operator only. The first message fixes the tenant of its session.' })
  @IsOptional()
  @IsLabel()
  tenant?: string;

  @ApiProperty({ description: '`event` marks it as from a system, not a person. An event is never a command.' })
  @IsOptional()
  @IsOneOf(['event'], normalizeName)
  kind?: MessageKind;

  @ApiProperty({ description: '`false` makes it context for the next run, and starts none.' })
  @IsOptional()
  @IsFlag()
  wake?: boolean;

  @ApiProperty({ description: 'Delays it until then: ISO 8601 with an offset, or milliseconds since the Unix epoch.' })
  @IsOptional()
  @IsDueTime()
  scheduledAt?: number;

  @ApiProperty({ description: 'The message that it replies to. The model gets it as quoted data.' })
  @IsOptional()
  @IsNested(QuoteDto)
  replyTo?: Quote;

  @ApiProperty({ description: 'Who first wrote `text`, which is then never a command.' })
  @IsOptional()
  @IsNested(QuoteAuthorDto)
  forwardedFrom?: QuoteAuthor;

  @ApiProperty({ description: 'When its sender sent it, in the format of `scheduledAt`.' })
  @IsOptional()
  @IsDueTime()
  sentAt?: number;

  @ApiProperty({ description: 'Private JSON for tools and `instructions(run)`. No model, event or export has it.' })
  @IsPrivateContext()
  context?: unknown;
}

export class EditMessageDto {
  @ApiProperty({ description: 'The new text.' })
  @IsNonBlankString(MAX_TEXT_CHARS)
  text!: string;
}
