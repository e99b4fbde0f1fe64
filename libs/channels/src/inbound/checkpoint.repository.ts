import { Injectable } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';
import type { Checkpoint } from '../platforms/platform.js';

const CHECKPOINT_TTL_SECONDS = 600;

/** Stores each bot's position in its platform's update stream, for the next leader. */
@Injectable()
export class CheckpointRepository {
  constructor(private readonly redis: RedisConnections) {}

  getCheckpoint(outlet: string): Checkpoint {
    const { commands } = this.redis;
    const key = `steerq:{channels}:bookmark:${outlet}`;
    return {
      loadPosition: () => commands.get(key),
      // A failed write is harmless: an older position only replays more updates.
      savePosition: (position) => void commands.set(key, position, 'EX', CHECKPOINT_TTL_SECONDS).catch(() => {}),
    };
  }
}
