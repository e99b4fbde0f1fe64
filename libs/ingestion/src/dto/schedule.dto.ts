import { MAX_SCHEDULE_TEXT_CHARS, MODES, parseMode, type Mode, type Route, type Sender } from '#libs/session';
import { ApiProperty } from '../validation/api-property.js';
import { IsOptional } from '../validation/class-validator.js';
import { IsLabel, IsNested, IsNonBlankString, IsOneOf } from '../validation/decorators.js';
import { RouteDto, SenderDto } from './message.dto.js';

export class PutScheduleDto {
  @ApiProperty({ description: 'A cron expression of five fields, or six with the seconds first.' })
  @IsLabel()
  cron!: string;

  @ApiProperty({ description: 'An IANA time zone, such as `Europe/Berlin`. The default is `UTC`.' })
  @IsOptional()
  @IsLabel()
  timeZone?: string;

  @ApiProperty({ description: "The text of each occurrence's event." })
  @IsNonBlankString(MAX_SCHEDULE_TEXT_CHARS)
  text!: string;

  @ApiProperty({ description: "Where each answer goes. The default is the session's latest route at the time." })
  @IsOptional()
  @IsNested(RouteDto)
  route?: Route;

  @ApiProperty({ description: "What happens if a run is active. The default is the session's mode." })
  @IsOptional()
  @IsOneOf(MODES, parseMode)
  mode?: Mode;

  @ApiProperty({ description: 'For whom it runs. Their role limits its tools.' })
  @IsOptional()
  @IsNested(SenderDto)
  sender?: Sender;

  @ApiProperty({ description: 'The agent of a new session.' })
  @IsOptional()
  @IsLabel()
  agent?: string;

  @ApiProperty({ description: 'For the operator only: the tenant of a new session.' })
  @IsOptional()
  @IsLabel()
  tenant?: string;
}
