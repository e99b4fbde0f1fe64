import { Body, Controller, Get, HttpCode, Param, Post, Query } from '@nestjs/common';
import { FailureQueryService } from '#libs/event-store';
import { IngestionService } from '#libs/ingestion';
import { applyBrowserClaims, type Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { FailuresQuery, StopDto } from './sessions.dto.js';
import { FailuresResponse, SessionKeyResponse, SessionResponse } from './sessions.response.js';
import { SessionsService } from './sessions.service.js';

@Controller('v1/sessions')
export class SessionsController {
  constructor(
    private readonly ingestion: IngestionService,
    private readonly failures: FailureQueryService,
    private readonly sessions: SessionsService,
  ) {}

  @Get(':key')
  @RequirePermission('session.use')
  @ApiOperation("Read a session's state")
  @ApiResponse(200, 'The session. The `chat` view has no `usage`, and its `approvals` have no `args`.', SessionResponse)
  @ApiResponse(404, 'It has no log.')
  getSession(@CurrentCaller() caller: Caller, @Param('key') key: string): Promise<SessionResponse> {
    return this.sessions.getSession(caller, key);
  }

  @Get(':key/failures')
  @RequirePermission('session.manage')
  @ApiOperation('List the failed messages that are neither retried nor dismissed')
  @ApiResponse(200, 'Their runs, oldest first.', FailuresResponse)
  async listFailures(@Param('key') key: string, @Query() { since, code }: FailuresQuery): Promise<FailuresResponse> {
    return { failures: await this.failures.listRetriableRuns(key, since, code) };
  }

  @Post(':key/stop')
  @RequirePermission('session.use')
  @HttpCode(202)
  @ApiOperation('Abort the run and cancel what waits', { operationId: 'stop', example: {} })
  @ApiResponse(202, 'The stop is stored.', SessionKeyResponse)
  async stopSession(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Body() dto: StopDto,
  ): Promise<SessionKeyResponse> {
    await this.ingestion.stopSession(key, applyBrowserClaims(caller, dto).sender, caller.kind);
    return { key };
  }
}
