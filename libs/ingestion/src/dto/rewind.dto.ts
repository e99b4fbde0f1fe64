import { MAX_TEXT_CHARS, type Sender } from '#libs/session';
import { MAX_FILES, type Upload } from '../uploads.js';
import { ApiProperty } from '../validation/api-property.js';
import { IsOptional } from '../validation/class-validator.js';
import {
  IsNested,
  IsNestedArray,
  IsNonBlankString,
  IsPathSegment,
  IsPrivateContext,
} from '../validation/decorators.js';
import { AttachmentDto } from './attachment.dto.js';
import { SenderDto } from './message.dto.js';

export class RewindDto {
  @ApiProperty({ description: 'The first message to replace.' })
  @IsPathSegment()
  messageId!: string;

  @ApiProperty({ description: "The new message, which is never a command. By default, that message's text." })
  @IsOptional()
  @IsNonBlankString(MAX_TEXT_CHARS)
  text?: string;

  @ApiProperty({ description: "The new message's id, which makes the rewind idempotent." })
  @IsOptional()
  @IsPathSegment()
  id?: string;

  @ApiProperty({
    description: 'Who asks, and sends the new message. By default no role applies, and the sender stays.',
  })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;

  @ApiProperty({ description: "In place of that message's files." })
  @IsOptional()
  @IsNestedArray(AttachmentDto, MAX_FILES)
  attachments?: Upload[];

  @ApiProperty({ description: "The new message's private context." })
  @IsPrivateContext()
  context?: unknown;
}
