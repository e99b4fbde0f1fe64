import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { normalizeName } from '#libs/config';
import { RedisConnections, type Script } from '#libs/redis';
import type { Address } from '#libs/session';

const CLAIM_TTL_MS = 365 * 86_400_000;
const CACHE_OPTIONS = { maxSize: 100_000, sizeCalculation: (): number => 1, ttl: 3_600_000 };

/** A receiver may ignore letter case, so a variant is the same route. A chat's threads have one owner. */
function getRouteId({ via, route: { channel, account, chat, thread } }: Address): string {
  return JSON.stringify([via, ...[channel, account, chat ?? thread].map((field = '') => normalizeName(field))]);
}

/** Hashed, because a chat's id may be a phone number, and a claim outlives an erased session. */
const getRouteKey = (routeId: string): string => `steerq:route-owner:${hash('sha256', routeId, 'base64url')}`;

/** Stores the owner of each route that a shared webhook has served. */
@Injectable()
export class RouteClaimRepository {
  private readonly renewedOwners = new LRUCache<string, string>(CACHE_OPTIONS);
  private readonly claimScript: Script<string>;

  constructor(private readonly redis: RedisConnections) {
    this.claimScript = redis.defineScript(new URL('../scripts/claimRoute.lua', import.meta.url));
  }

  /** Resolves to the route's owner afterwards. */
  async claimRoute(address: Address, claimant: string, replaceableOwner = ''): Promise<string> {
    const routeId = getRouteId(address);
    if (this.renewedOwners.get(routeId) === claimant) return claimant;
    const owner = await this.redis.runWithTimeout(() =>
      this.claimScript([getRouteKey(routeId)], [claimant, replaceableOwner, CLAIM_TTL_MS]),
    );
    if (owner === claimant) this.renewedOwners.set(routeId, owner);
    return owner;
  }

  findOwner(address: Address): Promise<string | null> {
    return this.redis.runWithTimeout(() => this.redis.commands.get(getRouteKey(getRouteId(address))));
  }
}
