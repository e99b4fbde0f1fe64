import { Injectable } from '@nestjs/common';
import { Config, findOutletName, findWebhook, isReservedWebhook, normalizeName, servesTenant } from '#libs/config';
import { EventStore } from '#libs/event-store';
import {
  CommandRejectedError,
  DEFAULT_TENANT,
  getTenant,
  isChatOutlet,
  type Address,
  type Route,
  type SessionState,
} from '#libs/session';
import type { MessageSource } from '../message-source.js';
import { RouteClaimRepository } from './route-claim.repository.js';
import { findKeyOwner, getSessionOwner, getTenantOwner, isActiveOwner } from './route-owners.js';

/** `{channel: 'webhook'}` alone names no destination, so nobody owns it. */
const hasDestination = ({ channel = '', account, chat, thread }: Route): boolean =>
  normalizeName(channel) !== 'webhook' || (account ?? chat ?? thread) !== undefined;

/** Keeps a key, and its browser tokens, from making a webhook deliver on another tenant's route. */
@Injectable()
export class RouteAccessService {
  private readonly hasReservedWebhooks: boolean;

  constructor(
    private readonly config: Config,
    private readonly eventStore: EventStore,
    private readonly claims: RouteClaimRepository,
  ) {
    this.hasReservedWebhooks = config.channels.webhook.some((webhook) => isReservedWebhook(config, webhook));
  }

  /** The outlet that delivers the answer to a new message or schedule, if any. */
  async selectOutlet(
    sessionKey: string,
    { route, tenant }: { route?: Route; tenant?: string },
    source: MessageSource,
  ): Promise<string | undefined> {
    const { config } = this;
    const requestedTenant = source.tenant ?? (tenant && normalizeName(tenant));
    const via = findOutletName(config, route, source.canUseBots, requestedTenant);
    if (requestedTenant !== undefined || via === undefined || isChatOutlet(via)) return via;
    return findOutletName(config, route, source.canUseBots, await this.findWebhookTenant(sessionKey));
  }

  /** The session's tenant, if the choice of a webhook can depend on it. */
  async findWebhookTenant(sessionKey: string): Promise<string | undefined> {
    const tenant = this.hasReservedWebhooks ? (await this.eventStore.getCurrentState(sessionKey)).tenant : undefined;
    return tenant === DEFAULT_TENANT ? undefined : tenant;
  }

  /** For a key's new message. Rejects if the route is another tenant's. */
  async claimRoute(address: Partial<Address>, tenant: string): Promise<void> {
    if (!this.checkConfiguration(address, tenant)) return;
    if (!(await this.tryClaimRoute(address, getTenantOwner(this.config, tenant)))) throw createRouteError(address);
  }

  /** For the operator's stored message, which may use any route. It claims one that is free, and never rejects. */
  async recordOperatorRoute(address: Partial<Address>, sessionKey: string): Promise<void> {
    if (!this.isClaimable(address)) return;
    const owner = getSessionOwner(this.config, sessionKey, getTenant(this.eventStore.getSession(sessionKey).state));
    if (isActiveOwner(this.config, owner)) await this.tryClaimRoute(address, owner).catch(() => {});
  }

  /**
   * For a key's action on a route that a session already has: the operator, or a key with an overlapping prefix, may
   * have put it there. Without `tenant` the caller is the operator or a bot.
   */
  async assertCanUseRoutes(
    sessionKey: string,
    tenant: string | undefined,
    selectAddresses: (state: SessionState) => (Partial<Address> | undefined)[],
  ): Promise<void> {
    const { config } = this;
    if (tenant === undefined || config.channels.webhook.length === 0) return;
    for (const address of selectAddresses(await this.eventStore.getCurrentState(sessionKey))) {
      if (!address || !this.checkConfiguration(address, tenant)) continue;
      const owner = await this.claims.findOwner(address);
      if (owner !== null && owner !== getTenantOwner(config, tenant) && isActiveOwner(config, owner))
        throw createRouteError(address);
    }
  }

  /** Throws if the configuration gives the route to another tenant. Returns whether a claim decides instead. */
  private checkConfiguration(address: Partial<Address>, tenant: string): address is Address {
    const { config } = this;
    const webhook = findWebhook(config, address.via);
    if (webhook && !servesTenant(config, webhook, tenant))
      throw new CommandRejectedError(
        'forbidden',
        `The webhook "${address.via}", which serves this route, belongs to another tenant than "${tenant}".`,
      );
    if (!this.isClaimable(address)) return false;
    const { account } = address.route;
    const accountOwner = account === undefined ? undefined : findKeyOwner(config, normalizeName(account));
    if (accountOwner === undefined) return true;
    if (accountOwner !== findKeyOwner(config, tenant)) throw createRouteError(address);
    return false;
  }

  private isClaimable(address: Partial<Address>): address is Address {
    const webhook = findWebhook(this.config, address.via);
    if (!webhook || webhook.shareRoutes || !hasDestination(address.route!)) return false;
    return webhook.tenants ? webhook.tenants.length > 1 : !isReservedWebhook(this.config, webhook);
  }

  private async tryClaimRoute(address: Address, claimant: string): Promise<boolean> {
    const owner = await this.claims.claimRoute(address, claimant);
    if (owner === claimant) return true;
    return !isActiveOwner(this.config, owner) && (await this.claims.claimRoute(address, claimant, owner)) === claimant;
  }
}

/** It names neither the owner nor the route, which the caller may not be allowed to see. */
const createRouteError = ({ via }: Address): CommandRejectedError =>
  new CommandRejectedError(
    'forbidden',
    `This route of the webhook "${via}" belongs to another tenant. For a route of your own, set route.account to your key's name.`,
  );
