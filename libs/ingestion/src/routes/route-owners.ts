// The identities that own webhook routes. A key's is its prefix, so that a rotated or renamed key keeps its routes.
import { findTenantPrefix, type Config } from '#libs/config';
import { DEFAULT_TENANT } from '#libs/session';

const KEY_OWNER_TAG = 'prefix:';
const TENANT_OWNER_TAG = 'tenant:';

const getPrefixes = ({ access }: Config): string[] => Object.values(access.keys).map(({ prefix }) => prefix);

export function findKeyOwner(config: Config, tenant: string): string | undefined {
  const prefix = findTenantPrefix(config, tenant);
  return prefix === undefined ? undefined : KEY_OWNER_TAG + prefix;
}

/** A token that an embedding application mints can have a tenant with no key. */
export const getTenantOwner = (config: Config, tenant: string): string =>
  findKeyOwner(config, tenant) ?? TENANT_OWNER_TAG + tenant;

/** The operator acts for a session's tenant, or else for the key that will continue that session. */
export function getSessionOwner(config: Config, sessionKey: string, tenant: string): string {
  const [prefix] = getPrefixes(config)
    .filter((candidate) => sessionKey.startsWith(candidate))
    .toSorted((a, b) => b.length - a.length);
  return findKeyOwner(config, tenant) ?? (prefix === undefined ? TENANT_OWNER_TAG + tenant : KEY_OWNER_TAG + prefix);
}

/** A removed key owns nothing, and an only key shares the operator's routes. */
export function isActiveOwner(config: Config, owner: string): boolean {
  const prefixes = new Set(getPrefixes(config));
  if (owner.startsWith(KEY_OWNER_TAG)) return prefixes.has(owner.slice(KEY_OWNER_TAG.length));
  return prefixes.size > (owner === TENANT_OWNER_TAG + DEFAULT_TENANT ? 1 : 0);
}
