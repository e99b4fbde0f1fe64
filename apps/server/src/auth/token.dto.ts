import {
  ApiProperty,
  IsIntInRange,
  IsLabel,
  IsNested,
  IsOneOf,
  IsOptional,
  IsPathSegment,
  IsPrivateContext,
  RouteDto,
  SenderDto,
} from '#libs/ingestion';
import { VIEW_NAMES, type Route, type Sender, type ViewName } from '#libs/session';

export const DEFAULT_TTL_SECONDS = 900;

export class MintTokenDto {
  @ApiProperty({ description: 'The one session that the token reaches.' })
  @IsPathSegment()
  session!: string;

  @ApiProperty({ description: 'The sender of its messages, with an `id`.' })
  @IsNested(SenderDto)
  sender!: Sender;

  @ApiProperty({ description: 'The route of its messages.' })
  @IsOptional()
  @IsNested(RouteDto)
  route?: Route;

  @ApiProperty({ description: "The one agent that it reaches, out of its key's." })
  @IsOptional()
  @IsLabel()
  agent?: string;

  @ApiProperty({ description: 'Only for an application that embeds steerq: the tenant of a new session.' })
  @IsOptional()
  @IsLabel()
  tenant?: string;

  @ApiProperty({
    description:
      'What it reads. `chat`, the default: messages, replies, notices, statuses and tool names. `full`: the whole log, with tool arguments, tool results and reasoning.',
  })
  @IsOptional()
  @IsOneOf(VIEW_NAMES, (text) => text.trim().toLowerCase())
  view?: ViewName;

  @ApiProperty({
    description: 'The private context of its messages. The token is then encrypted, so its holder cannot read it.',
  })
  @IsPrivateContext()
  context?: unknown;

  @ApiProperty({ description: `How long it lasts; ${DEFAULT_TTL_SECONDS} by default.` })
  @IsOptional()
  @IsIntInRange(1, 3600)
  ttlSeconds?: number;
}
