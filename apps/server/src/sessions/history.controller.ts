import { Body, Controller, Get, Headers, HttpCode, Param, Post, Query } from '@nestjs/common';
import { ConversationQueryService } from '#libs/event-store';
import { RewindDto, RewindService } from '#libs/ingestion';
import { AgentAccessService } from '../auth/agent-access.service.js';
import { applyBrowserClaims, createMessageSource, hasFullView, type Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { AcceptsAttachments } from '../http/body-parser.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { projectMessage, projectPage } from './caller-view.js';
import { DEFAULT_MESSAGES_PER_PAGE, MessagesQuery } from './history.dto.js';
import { MessagePageResponse } from './history.response.js';
import { MessageResponse } from './sessions.response.js';

@Controller('v1/sessions/:key')
export class HistoryController {
  constructor(
    private readonly conversation: ConversationQueryService,
    private readonly rewinds: RewindService,
    private readonly agentAccess: AgentAccessService,
  ) {}

  @Get('messages')
  @RequirePermission('session.use')
  @ApiOperation("Read the conversation's latest messages and replies")
  @ApiResponse(200, 'A page, oldest first. There may be more while it has `before`.', MessagePageResponse)
  async listMessages(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Query() { before, limit = DEFAULT_MESSAGES_PER_PAGE }: MessagesQuery,
  ): Promise<MessagePageResponse> {
    const page = await this.conversation.getMessagePage(key, { before, limit, includesEvents: hasFullView(caller) });
    // The session may have been created since `AgentGuard` ran.
    await this.agentAccess.assertAccess(caller, key);
    return projectPage(caller, page);
  }

  @Post('rewind')
  @RequirePermission('session.use')
  @AcceptsAttachments()
  @HttpCode(202)
  @ApiOperation('Replace the history from one message on', {
    operationId: 'rewind',
    example: { messageId: 'example', text: 'Where is order 4712?' },
  })
  @ApiResponse(202, 'The new message, with `replaces`.', MessageResponse)
  @ApiResponse(404, 'There is no such message.')
  @ApiResponse(409, 'It is a command or an event, or is no longer part of the history.')
  @ApiResponse(413, 'The text, the attachments or the body are too large.')
  @ApiResponse(429, 'The queue is full, or the sender is over their rate.')
  @ApiResponse(503, 'Redis is unreachable or full, or the process is shutting down.')
  async rewindSession(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Body() dto: RewindDto,
    @Headers('traceparent') traceparent: string | undefined,
  ): Promise<MessageResponse> {
    const source = createMessageSource(caller, traceparent);
    return projectMessage(caller, await this.rewinds.rewindSession(key, applyBrowserClaims(caller, dto), source));
  }
}
