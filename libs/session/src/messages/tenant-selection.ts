import { CommandRejectedError } from '../errors.js';
import type { SessionState } from '../state.js';

export const DEFAULT_TENANT = 'default';

export interface TenantSelection {
  /** The tenant of the key or bot that posts the message. */
  caller?: string;
  /** The tenant that the operator names. */
  requested?: string;
}

/** A session that was stored without a tenant counts as the default tenant's until a message gives it one. */
export const getTenant = ({ tenant }: SessionState): string => tenant ?? DEFAULT_TENANT;

/** The tenant that a message gives its session permanently, if it gives it one. */
export function selectTenant(state: SessionState, { caller, requested }: TenantSelection): string | undefined {
  if (!state.tenant) return requested ?? caller ?? (state.agent ? undefined : DEFAULT_TENANT);
  if (!requested || requested === state.tenant) return undefined;
  throw new CommandRejectedError(
    'conflict',
    `This session belongs to the tenant ${JSON.stringify(state.tenant)}. Use another session for ${JSON.stringify(requested)}.`,
  );
}
