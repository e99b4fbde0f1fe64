import { Body, Controller, HttpCode, Param, Post } from '@nestjs/common';
import { OperatorService } from '#libs/ingestion';
import type { Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { PauseDto, ReplyDto } from './operator.dto.js';
import { PauseStateResponse, ReplyResponse } from './operator.response.js';

@Controller('v1/sessions/:key')
export class OperatorController {
  constructor(private readonly operator: OperatorService) {}

  @Post('pause')
  @RequirePermission('session.manage')
  @HttpCode(200)
  @ApiOperation('Keep messages for a person, and start no run', { operationId: 'pause', example: {} })
  @ApiResponse(200, 'It is stored.', PauseStateResponse)
  async pauseSession(@Param('key') key: string, @Body() { sender }: PauseDto): Promise<PauseStateResponse> {
    await this.operator.pauseSession(key, sender);
    return { key, paused: true };
  }

  @Post('replies')
  @RequirePermission('session.manage')
  @HttpCode(202)
  @ApiOperation("Post a person's reply into a paused session", { example: { text: 'Your refund is on its way.' } })
  @ApiResponse(202, 'It is stored.', ReplyResponse)
  @ApiResponse(409, 'The session is not paused, a run is active, or the route is unclear.')
  postReply(@CurrentCaller() caller: Caller, @Param('key') key: string, @Body() dto: ReplyDto): Promise<ReplyResponse> {
    return this.operator.postReply(key, dto, caller.tenant);
  }

  @Post('resume')
  @RequirePermission('session.manage')
  @HttpCode(200)
  @ApiOperation('Give a paused session back to the agent', { operationId: 'resume', example: {} })
  @ApiResponse(200, 'It is stored.', PauseStateResponse)
  async resumeSession(@Param('key') key: string, @Body() { sender }: PauseDto): Promise<PauseStateResponse> {
    await this.operator.resumeSession(key, sender);
    return { key, paused: false };
  }
}
