import { Body, Controller, Delete, Get, HttpCode, Param, Put } from '@nestjs/common';
import { SessionQueryService } from '#libs/event-store';
import { PATH_SEGMENT, PutScheduleDto, ScheduleService } from '#libs/ingestion';
import { CommandRejectedError } from '#libs/session';
import { createMessageSource, type Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { ScheduleListResponse, ScheduleResponse } from './background.response.js';

@Controller('v1/sessions/:key/schedules')
export class SchedulesController {
  constructor(
    private readonly schedules: ScheduleService,
    private readonly queries: SessionQueryService,
  ) {}

  @Get()
  @RequirePermission('session.manage')
  @ApiOperation("List a session's schedules")
  @ApiResponse(200, 'Its schedules, with the reminders that the agent has set.', ScheduleListResponse)
  async listSchedules(@Param('key') key: string): Promise<ScheduleListResponse> {
    return { schedules: (await this.queries.getSessionView(key))?.schedules ?? [] };
  }

  @Put(':id')
  @RequirePermission('session.manage')
  @ApiOperation('Create or replace a schedule', {
    example: { cron: '0 9 * * MON-FRI', timeZone: 'Europe/Berlin', text: 'Summarize the open orders.' },
  })
  @ApiResponse(200, 'It is stored.', ScheduleResponse)
  @ApiResponse(429, 'The session has too many schedules.')
  putSchedule(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('id') id: string,
    @Body() dto: PutScheduleDto,
  ): Promise<ScheduleResponse> {
    if (!PATH_SEGMENT.pattern.test(id)) throw new CommandRejectedError('invalid', `id ${PATH_SEGMENT.message}.`);
    return this.schedules.putSchedule(key, id, dto, createMessageSource(caller));
  }

  @Delete(':id')
  @RequirePermission('session.manage')
  @HttpCode(204)
  @ApiOperation('Delete a schedule')
  @ApiResponse(204, 'It is deleted.')
  @ApiResponse(404, 'There is no such schedule.')
  deleteSchedule(@Param('key') key: string, @Param('id') id: string): Promise<void> {
    return this.schedules.deleteSchedule(key, id);
  }
}
