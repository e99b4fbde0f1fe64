import { ApiProperty, ApiPropertyOptional, RouteDto, SenderDto } from '#libs/ingestion';
import { MODES, type Mode, type ScheduleView, type TaskView } from '#libs/session';
import { ApiSchema } from '../http/openapi.decorators.js';

@ApiSchema('Schedule')
export class ScheduleResponse implements ScheduleView {
  @ApiProperty() id!: string;
  @ApiProperty({ description: 'In milliseconds since the Unix epoch.' }) nextAt!: number;
  @ApiProperty() text!: string;
  @ApiPropertyOptional({ description: 'Absent on a reminder that fires once.' }) cron?: string;
  @ApiPropertyOptional() timeZone?: string;
  @ApiPropertyOptional({ enum: MODES }) mode?: Mode;
  @ApiPropertyOptional() sender?: SenderDto;
  @ApiPropertyOptional() route?: RouteDto;
}

export class ScheduleListResponse {
  @ApiProperty({ items: ScheduleResponse }) schedules!: ScheduleResponse[];
}

@ApiSchema('Task')
export class TaskResponse implements Partial<TaskView> {
  @ApiProperty() id!: string;
  @ApiProperty({ description: 'The tool whose call started it.' }) name!: string;
  @ApiProperty({ enum: ['queued', 'running', 'cancelled'] }) status!: TaskView['status'];
  @ApiProperty() startedAt!: number;
  @ApiPropertyOptional() progress?: string;
  @ApiPropertyOptional() agent?: string;
  @ApiPropertyOptional() sender?: SenderDto;
  @ApiPropertyOptional() route?: RouteDto;
  @ApiPropertyOptional({ description: 'Its child session. Absent in the `chat` view.' }) sessionKey?: string;
}

export class TaskListResponse {
  @ApiProperty({ items: TaskResponse }) tasks!: TaskResponse[];
}
