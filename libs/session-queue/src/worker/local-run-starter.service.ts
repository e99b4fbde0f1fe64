import { Injectable } from '@nestjs/common';
import type { SessionHandle } from '#libs/event-store';
import { RedisConnections } from '#libs/redis';
import { RunnerService } from '#libs/runner';
import { getTenant } from '#libs/session';
import type { LocalRunStarter } from '../local-run-starter.js';

@Injectable()
export class LocalRunStarterService implements LocalRunStarter {
  constructor(
    private readonly runner: RunnerService,
    private readonly redis: RedisConnections,
  ) {}

  tryClaimLocally({ key, state }: SessionHandle): Promise<SessionHandle> | undefined {
    if (state.run || !this.runner.canStartNow(getTenant(state)) || !this.redis.isReachable) return undefined;
    return this.runner.claimSession(key);
  }
}
