import { Body, Controller, Delete, Get, Headers, HttpCode, Param, Patch, Post, Query, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { EditMessageDto, IngestionService, PostMessageDto } from '#libs/ingestion';
import { isFinalStatus, type Message } from '#libs/session';
import { applyBrowserClaims, createMessageSource, type Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { AcceptsAttachments } from '../http/body-parser.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { projectMessage } from './caller-view.js';
import { LongPollService } from './long-poll.service.js';
import { RetryQuery, WaitQuery } from './sessions.dto.js';
import { MessageResponse } from './sessions.response.js';
import { SessionsService } from './sessions.service.js';

@Controller('v1/sessions/:key/messages')
export class MessagesController {
  constructor(
    private readonly ingestion: IngestionService,
    private readonly sessions: SessionsService,
    private readonly longPolls: LongPollService,
  ) {}

  @Post()
  @RequirePermission('session.use')
  @AcceptsAttachments()
  @HttpCode(202)
  @ApiOperation('Send a message', { example: { text: 'Where is order 4711?' } })
  @ApiResponse(200, 'With `wait`: its status is final.', MessageResponse)
  @ApiResponse(202, 'It is stored.', MessageResponse)
  @ApiResponse(409, 'The id belongs to another message.')
  @ApiResponse(413, 'The text, the attachments or the body are too large.')
  @ApiResponse(429, 'The queue is full, or the sender is over their rate.')
  @ApiResponse(503, 'Redis is unreachable or full, or the process is shutting down.')
  postMessage(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Body() dto: PostMessageDto,
    @Query() query: WaitQuery,
    @Headers('traceparent') traceparent: string | undefined,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.respondWithMessage(reply, key, query, () =>
      this.ingestion.postMessage(key, applyBrowserClaims(caller, dto), createMessageSource(caller, traceparent)),
    );
  }

  @Get(':id')
  @RequirePermission('session.use')
  @ApiOperation('Read a message')
  @ApiResponse(200, 'The message.', MessageResponse)
  @ApiResponse(202, 'Its status is not final yet.', MessageResponse)
  @ApiResponse(404, 'There is no such message.')
  getMessage(
    @Param('key') key: string,
    @Param('id') id: string,
    @Query() query: WaitQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.respondWithMessage(reply, key, query, () => this.sessions.getMessage(key, id));
  }

  @Patch(':id')
  @RequirePermission('session.use')
  @ApiOperation('Edit a waiting message', { example: { text: 'Where is order 4712?' } })
  @ApiResponse(200, 'It is edited.', MessageResponse)
  @ApiResponse(404, 'There is no such message.')
  @ApiResponse(409, 'It is no longer waiting.')
  editMessage(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('id') id: string,
    @Body() { text }: EditMessageDto,
  ): Promise<MessageResponse> {
    return this.sessions.editMessage(caller, key, id, text);
  }

  @Delete(':id')
  @RequirePermission('session.use')
  @ApiOperation('Withdraw a waiting message')
  @ApiResponse(200, 'It is cancelled.', MessageResponse)
  @ApiResponse(404, 'There is no such message.')
  @ApiResponse(409, 'It is no longer waiting.')
  withdrawMessage(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('id') id: string,
  ): Promise<MessageResponse> {
    return this.sessions.withdrawMessage(caller, key, id);
  }

  @Post(':id/retry')
  @RequirePermission('session.use')
  @HttpCode(202)
  @ApiOperation('Retry a failed message')
  @ApiResponse(200, "With `wait`: the retry's status is final.", MessageResponse)
  @ApiResponse(202, 'The new message, with `retryOf`. A repeat answers with the same one.', MessageResponse)
  @ApiResponse(404, 'There is no such message.')
  @ApiResponse(409, 'It did not fail, or it was rejected on arrival.')
  @ApiResponse(429, 'The queue is full, or the sender is over their rate.')
  @ApiResponse(503, 'Redis is unreachable or full, or the process is shutting down.')
  retryMessage(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('id') id: string,
    @Query() query: RetryQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.respondWithMessage(reply, key, query, () =>
      this.sessions.retryMessage(caller, key, id, query.wholeRun),
    );
  }

  /** With `wait`, a long poll follows: it ends when the client disconnects, and its outcome sets the status code. */
  private async respondWithMessage(
    reply: FastifyReply,
    key: string,
    { wait }: WaitQuery,
    loadMessage: () => Promise<Message>,
  ): Promise<void> {
    const { caller } = reply.request;
    if (!wait) return void reply.send(projectMessage(caller, await loadMessage()));
    // First, so that a rejected request stores nothing.
    this.longPolls.assertCapacity();
    // The poll is not awaited, so that it does not retain the handler's arguments for minutes.
    void this.longPolls
      .waitForFinalStatus(caller, key, await loadMessage(), reply.raw)
      .then(
        (message) => void reply.code(isFinalStatus(message.status) ? 200 : 202).send(projectMessage(caller, message)),
      );
  }
}
