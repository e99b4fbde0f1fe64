import { Controller, Get, Query, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { FeedQueryService, type FeedBatch, type FeedFilter, type FeedQuery } from '#libs/event-store';
import { AgentAccessService } from '../auth/agent-access.service.js';
import type { KeyCaller, OperatorCaller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import type { Frame } from '../sessions/event-stream.js';
import { EventStreamService, isStreamRequest } from '../sessions/event-stream.service.js';
import { MAX_EVENTS_PER_PAGE } from '../sessions/sessions.dto.js';
import { FeedPageQuery } from './feed.dto.js';
import { FeedPageResponse } from './feed.response.js';

@Controller('v1/events')
export class FeedController {
  constructor(
    private readonly feed: FeedQueryService,
    private readonly agentAccess: AgentAccessService,
    private readonly eventStreams: EventStreamService,
  ) {}

  @Get()
  @RequirePermission('feed.read')
  @ApiOperation('Read or follow the events of all sessions', { headers: { 'Last-Event-ID': { type: 'string' } } })
  @ApiResponse(
    200,
    "A page, in each session's order. With `Accept: text/event-stream`: the retained events, then live ones.",
    { 'application/json': FeedPageResponse, 'text/event-stream': String },
  )
  @ApiResponse(404, '`feed.retentionMs` is not configured.')
  @ApiResponse(410, 'The feed cannot continue from the cursor without a gap.')
  async getFeed(
    @CurrentCaller() caller: OperatorCaller | KeyCaller,
    @Query() { cursor, limit = MAX_EVENTS_PER_PAGE }: FeedPageQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const isStream = isStreamRequest(reply.request);
    const lastEventId = isStream ? reply.request.headers['last-event-id']?.toString() : undefined;
    const query: FeedQuery = { ...this.createFilter(caller), cursor: lastEventId || cursor?.trim(), limit };
    // Read before a stream's headers are sent, so that an invalid cursor gets an error status.
    const batch = await this.feed.readBatch(query);
    if (isStream)
      return this.eventStreams.openStream(caller, reply, (signal) => this.streamFrames(batch, query, signal));

    const page: FeedPageResponse = {
      events: batch.items.map(({ event }) => event),
      cursor: batch.cursor,
      hasMore: batch.hasMore || undefined,
    };
    void reply.send(page);
  }

  private createFilter(caller: OperatorCaller | KeyCaller): FeedFilter {
    if (caller.kind === 'operator') return { canRead: () => true };
    return {
      tenant: caller.tenant,
      canRead: ({ sessionKey, agent }) =>
        sessionKey.startsWith(caller.prefix) && this.agentAccess.canAccessAgent(caller, agent),
    };
  }

  private async *streamFrames(firstBatch: FeedBatch, query: FeedQuery, signal: AbortSignal): AsyncGenerator<Frame[]> {
    for await (const { items, cursor } of this.feed.followFeed(firstBatch, query, signal)) {
      const frames: Frame[] = items.map((item) => ({ id: item.cursor, data: item.event }));
      // Without it, a client's cursor would expire while only other tenants are active.
      if (frames.at(-1)?.id !== cursor) frames.push({ id: cursor, data: { type: 'cursor' } });
      yield frames;
    }
  }
}
