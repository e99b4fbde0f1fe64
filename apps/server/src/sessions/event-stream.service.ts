import type { OutgoingHttpHeaders } from 'node:http';
import { Injectable, ServiceUnavailableException } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Config, Timings } from '#libs/config';
import { CommandRejectedError } from '#libs/session';
import { getExpiryTime, type BrowserCaller, type Caller } from '../auth/caller.js';
import { LoginRepository } from '../auth/login.repository.js';
import { ShutdownState } from '../health/shutdown-state.js';
import { EventStream, type FrameSource } from './event-stream.js';

const MAX_STREAMS_PER_BROWSER = 32;
const CHECKS_PER_IDLE_PERIOD = 6;

const STREAM_HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
  // A new connection lets a load balancer send the reconnecting client to another replica.
  connection: 'close',
};

export function isStreamRequest({ method, headers }: FastifyRequest): boolean {
  return method === 'GET' && /text\/event-stream/i.test(headers.accept ?? '');
}

/** This process's open SSE streams, their limits and their shared timer. */
@Injectable()
export class EventStreamService {
  private readonly streams = new Set<EventStream>();
  private readonly loginIdByStream = new Map<EventStream, string>();
  private readonly streamCountByBrowser = new Map<string, number>();

  constructor(
    private readonly logins: LoginRepository,
    private readonly shutdownState: ShutdownState,
    private readonly config: Config,
    private readonly timings: Timings,
  ) {
    const timer = setInterval(() => this.checkStreams(), timings.streamIdleMs / CHECKS_PER_IDLE_PERIOD).unref();
    shutdownState.shutdownSignal.addEventListener('abort', () => {
      clearInterval(timer);
      for (const stream of this.streams) stream.close();
    });
  }

  /** If a limit is reached, it throws before it writes to `reply`. */
  openStream(caller: Caller, reply: FastifyReply, subscribe: FrameSource): void {
    const { raw: response } = reply;
    if (response.destroyed) return void reply.hijack();
    const limit = this.config.limits.streams;
    if (this.streams.size >= limit)
      throw new ServiceUnavailableException(`This process has its ${limit} event streams open (limits.streams).`);
    const browser = caller.kind === 'browser' ? caller : undefined;
    if (browser) response.on('close', this.acquireBrowserSlot(browser));

    reply.hijack();
    response.writeHead(200, { ...(reply.getHeaders() as OutgoingHttpHeaders), ...STREAM_HEADERS });
    // EventSource reconnects after an empty stream, but not after an error status.
    if (this.shutdownState.shutdownSignal.aborted) return void response.end();
    response.flushHeaders();

    const login = caller.kind === 'operator' ? caller.login : undefined;
    const stream = new EventStream(response, getExpiryTime(caller), this.timings.streamIdleMs);
    this.streams.add(stream);
    if (login) this.loginIdByStream.set(stream, login.id);
    response.on('close', () => {
      this.streams.delete(stream);
      this.loginIdByStream.delete(stream);
    });
    void stream.sendFrames(subscribe);
  }

  /** Keeps one sender from exhausting `limits.streams`. Returns a function that releases the slot. */
  private acquireBrowserSlot({ session, sender }: BrowserCaller): () => void {
    const browserId = JSON.stringify([session, sender.id]);
    const getStreamCount = (): number => this.streamCountByBrowser.get(browserId) ?? 0;
    if (getStreamCount() >= MAX_STREAMS_PER_BROWSER)
      throw new CommandRejectedError(
        'rate-limited',
        `This sender has ${MAX_STREAMS_PER_BROWSER} event streams open already.`,
      );
    this.streamCountByBrowser.set(browserId, getStreamCount() + 1);
    return () => {
      if (getStreamCount() > 1) this.streamCountByBrowser.set(browserId, getStreamCount() - 1);
      else this.streamCountByBrowser.delete(browserId);
    };
  }

  private checkStreams(): void {
    const now = Date.now();
    for (const stream of this.streams) stream.checkTimeouts(now);
    const streamsByLoginId = Map.groupBy(this.loginIdByStream.keys(), (stream) => this.loginIdByStream.get(stream)!);
    for (const [loginId, streams] of streamsByLoginId) void this.closeIfRevoked(loginId, streams);
  }

  /** Any replica may have revoked the login. If Redis cannot tell, the streams close too, and their clients retry. */
  private async closeIfRevoked(loginId: string, streams: EventStream[]): Promise<void> {
    if (await this.logins.isRevoked(loginId).catch(() => true)) for (const stream of streams) stream.close();
  }
}
