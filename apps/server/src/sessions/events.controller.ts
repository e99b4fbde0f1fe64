import { Controller, Get, Param, Query, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { SessionQueryService } from '#libs/event-store';
import { CommandRejectedError } from '#libs/session';
import { AgentAccessService } from '../auth/agent-access.service.js';
import type { Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { projectItems } from './caller-view.js';
import type { Frame } from './event-stream.js';
import { EventStreamService, isStreamRequest } from './event-stream.service.js';
import { EventsQuery, MAX_SEQ } from './sessions.dto.js';
import { EventPageResponse } from './sessions.response.js';
import { SessionsService } from './sessions.service.js';

@Controller('v1/sessions/:key/events')
export class EventsController {
  constructor(
    private readonly sessions: SessionsService,
    private readonly queries: SessionQueryService,
    private readonly agentAccess: AgentAccessService,
    private readonly eventStreams: EventStreamService,
  ) {}

  @Get()
  @RequirePermission('session.use')
  @ApiOperation("Read or follow a session's events", {
    headers: { 'Last-Event-ID': { type: 'integer', minimum: 0, maximum: MAX_SEQ } },
  })
  @ApiResponse(
    200,
    'A page, oldest first. With `Accept: text/event-stream`: the stored events, then live ones. The `chat` view omits events, so its `seq` has gaps.',
    {
      'application/json': EventPageResponse,
      'text/event-stream': String,
    },
  )
  async getEvents(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Query() query: EventsQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    if (!isStreamRequest(reply.request))
      return void reply.send({ events: await this.sessions.getEvents(caller, key, query) });

    const afterSeq = parseLastEventId(reply.request) ?? query.after ?? 0;
    this.eventStreams.openStream(caller, reply, (signal) => this.streamFrames(caller, key, afterSeq, signal));
  }

  private async *streamFrames(
    caller: Caller,
    key: string,
    afterSeq: number,
    signal: AbortSignal,
  ): AsyncGenerator<Frame[]> {
    const batches = this.agentAccess.guardStream(caller, key, this.queries.streamEvents(key, afterSeq, signal));
    for await (const batch of batches)
      yield projectItems(caller, batch).map((data) => ({ id: data.type === 'delta' ? undefined : data.seq, data }));
  }
}

function parseLastEventId({ headers: { 'last-event-id': header } }: FastifyRequest): number | undefined {
  if (!header) return undefined;
  const seq = Number(header);
  if (!Number.isSafeInteger(seq) || seq < 0)
    throw new CommandRejectedError('invalid', `Last-Event-ID must be a whole number from 0 to ${MAX_SEQ}.`);
  return seq;
}
