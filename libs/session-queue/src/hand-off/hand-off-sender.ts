import { crc32 } from 'node:zlib';
import { Injectable } from '@nestjs/common';
import { Timings } from '#libs/config';
import { PubSubService } from '#libs/event-store';
import { ANNOUNCEMENT_CHANNEL, getHandOffChannel, type Announcement, type HandOff } from './hand-off-protocol.js';

/** A worker that has missed this many announcements gets no hand-offs. */
const MAX_MISSED_ANNOUNCEMENTS = 2;

interface AvailableWorker {
  id: string;
  channel: string;
  isSaturated: boolean;
  /** By `performance.now()`. */
  expiresAt: number;
}

/** Hands sessions to the workers that have announced a free slot. The deadline index recovers a hand-off that is lost. */
@Injectable()
export class HandOffSender {
  private readonly workersById = new Map<string, AvailableWorker>();

  constructor(
    private readonly pubSub: PubSubService,
    private readonly timings: Timings,
  ) {}

  subscribeToWorkers(): void {
    void this.pubSub.subscribeToChannel(ANNOUNCEMENT_CHANNEL, (payload) =>
      this.applyAnnouncement(JSON.parse(payload) as Announcement),
    );
  }

  /** Resolves to whether a worker has received it. Returns undefined if none has capacity. */
  sendHandOff(handOff: HandOff): Promise<boolean> | undefined {
    const worker = this.selectWorker(handOff.session);
    if (!worker) return undefined;
    return this.pubSub.publishMessage(worker.channel, JSON.stringify(handOff)).then((receiverCount) => {
      if (receiverCount === 0) this.workersById.delete(worker.id);
      return receiverCount > 0;
    });
  }

  private applyAnnouncement({ workerId: id, hasCapacity, isSaturated }: Announcement): void {
    if (!hasCapacity) return void this.workersById.delete(id);
    const expiresAt = performance.now() + MAX_MISSED_ANNOUNCEMENTS * this.timings.leaseRenewalIntervalMs;
    this.workersById.set(id, { id, channel: getHandOffChannel(id), isSaturated, expiresAt });
  }

  /** By rendezvous hashing, so every replica selects the worker that is likely to have the session cached. */
  private selectWorker(sessionKey: string): AvailableWorker | undefined {
    const now = performance.now();
    let [selected, highestScore]: [AvailableWorker | undefined, number] = [undefined, -Infinity];
    for (const worker of this.workersById.values()) {
      if (worker.expiresAt < now) {
        this.workersById.delete(worker.id);
        continue;
      }
      // CRC-32 is linear, so without the multiplication the scores of two workers would be correlated.
      const score =
        (Math.imul(crc32(worker.id + sessionKey), 0x9e_37_79_b1) >>> 0) - (worker.isSaturated ? 2 ** 32 : 0);
      if (score > highestScore) [selected, highestScore] = [worker, score];
    }
    return selected;
  }
}
