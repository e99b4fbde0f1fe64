import { StartError } from '#libs/common';

export interface Address {
  host: string;
  port: number;
}

export interface RedisUrl {
  topology: 'single' | 'cluster' | 'sentinel';
  tls: boolean;
  addresses: Address[];
  username?: string;
  password?: string;
  db: number;
  /** The IP version to look hosts up in, or 0 for either. */
  family: number;
  /** The name that the sentinels know the primary by. */
  name?: string;
  sentinelUsername?: string;
  sentinelPassword?: string;
}

const URL_PATTERN =
  /^redis(?<tls>s)?(?:\+(?<topology>cluster|sentinel))?:\/\/(?:(?<login>.*)@)?(?<hosts>[^/?@]+)(?<path>[^?@]*)(?:\?(?<query>[^@]*))?$/i;
const ADDRESS_PATTERN = /^(?:\[(?<ipv6>[\da-f:.]+)\]|(?<name>[\w.-]+))(?::(?<port>\d{1,5}))?$/i;
const SENTINEL_OPTIONS = ['sentinelUsername', 'sentinelPassword'];

/** A URL holds a password, so no error message includes it. */
const rejectUrl: (cause: string) => never = (cause) => {
  throw new StartError(`STEERQ_REDIS_URL ${cause}.`);
};

/** `URL` cannot parse a URL with several hosts. */
export function parseRedisUrl(url: string): RedisUrl {
  const parts = URL_PATTERN.exec(url.trim())?.groups;
  if (!parts) {
    rejectUrl(
      'must look like redis://host:6379, redis+cluster://host:port,host:port or ' +
        'redis+sentinel://host:port,host:port/NAME, with rediss for TLS',
    );
  }
  const topology = (parts.topology?.toLowerCase() ?? 'single') as RedisUrl['topology'];
  const addresses = parts
    .hosts!.split(',')
    .map((address) => parseAddress(address, topology === 'sentinel' ? 26379 : 6379));
  if (topology === 'single' && addresses.length > 1)
    rejectUrl('names several hosts, so it must start with redis+cluster:// or redis+sentinel://');

  const [username, password] = (parts.login ?? '').split(/:(.*)/).map((text) => decodeComponent(text) || undefined);
  const path = parts.path!.split('/').filter(Boolean).map(decodeComponent);
  const name =
    topology === 'sentinel' ? (path.shift() ?? rejectUrl("must end with /NAME, the primary's name")) : undefined;
  const { db: dbInQuery, family, ...options } = Object.fromEntries(new URLSearchParams(parts.query));
  const db = Number(dbInQuery ?? path.join('/'));
  if (!Number.isInteger(db) || db < 0) rejectUrl("must give a database's number after its hosts, or nothing");
  if (topology === 'cluster' && db > 0) rejectUrl('names a database, and a cluster has only database 0');

  if (Object.keys(options).some((option) => topology !== 'sentinel' || !SENTINEL_OPTIONS.includes(option)))
    rejectUrl(`takes only db and family in its query, and with sentinels ${SENTINEL_OPTIONS.join(' and ')}`);
  return {
    topology,
    tls: Boolean(parts.tls),
    addresses,
    username,
    password,
    db,
    family: Number(family ?? 0),
    name,
    ...options,
  };
}

function parseAddress(text: string, defaultPort: number): Address {
  const parts = ADDRESS_PATTERN.exec(text.trim())?.groups;
  const port = Number(parts?.port ?? defaultPort);
  if (!parts || port < 1 || port > 65_535) rejectUrl('must give each address as host:port, with commas between them');
  return { host: parts.ipv6 ?? parts.name!, port };
}

function decodeComponent(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return rejectUrl('has a "%" that must be written "%25"');
  }
}
