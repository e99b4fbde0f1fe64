import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type ClusterOptions, type RedisOptions } from 'ioredis';
import { StartError } from '#libs/common';
import type { Config } from '#libs/config';
import type { RedisUrl } from './redis-url.js';

export type RedisClient = Redis | Cluster;

const getReconnectDelay = (attempt: number): number => Math.min(attempt * 50, 250);
const RECONNECT_AND_RESEND = 2;

// Commands are queued during an outage and resent after it. Every write is idempotent.
const CLIENT_OPTIONS = {
  maxRetriesPerRequest: null,
  maxLoadingRetryTime: 250,
  connectTimeout: 2000,
  socketTimeout: 5000,
  // A demoted primary may never close its socket, so it is destroyed after this.
  disconnectTimeout: 100,
  disableClientInfo: true,
} satisfies RedisOptions;

const PRIMARY_OPTIONS = {
  retryStrategy: getReconnectDelay,
  // READONLY means that a failover has demoted this primary.
  reconnectOnError: ({ message }) => message.startsWith('READONLY') && RECONNECT_AND_RESEND,
} satisfies RedisOptions;

const SENTINEL_OPTIONS = {
  failoverDetector: true,
  sentinelCommandTimeout: 1000,
  sentinelRetryStrategy: getReconnectDelay,
  sentinelReconnectStrategy: () => 1000,
} satisfies RedisOptions;

const CLUSTER_OPTIONS = {
  clusterRetryStrategy: getReconnectDelay,
  maxRedirections: Infinity,
  retryDelayOnMoved: 10,
  retryDelayOnTryAgain: 50,
  // Leaves host names as they are, for certificates to be checked against.
  dnsLookup: (host, done) => done(null, host),
} satisfies ClusterOptions;

/** Plain data, so that it can be passed to a worker thread. */
export interface ConnectionSettings {
  url: RedisUrl;
  config: Pick<Config, 'redis'>;
}

export interface ClientOverrides {
  socketTimeout?: number;
  isSubscriber?: boolean;
}

export function createRedisClient(
  url: RedisUrl,
  config: ConnectionSettings['config'],
  { isSubscriber, ...overrides }: ClientOverrides = {},
): RedisClient {
  const { topology, addresses, tls: usesTls, ...credentials } = url;
  const tls = usesTls ? readTlsOptions(config.redis.tls) : undefined;
  const options = { ...CLIENT_OPTIONS, ...credentials, tls, ...overrides };
  switch (topology) {
    case 'single':
      return new Redis({ ...options, ...PRIMARY_OPTIONS, ...addresses[0] });
    case 'sentinel': {
      const sentinels = { sentinels: addresses, sentinelTLS: tls, enableTLSForSentinelMode: usesTls };
      return new Redis({ ...options, ...PRIMARY_OPTIONS, ...SENTINEL_OPTIONS, ...sentinels });
    }
    case 'cluster':
      return new Cluster(addresses, { ...CLUSTER_OPTIONS, redisOptions: options, shardedSubscribers: isSubscriber });
  }
}

/** A connection to each of the URL's sentinels, for one request. */
export function createSentinelClients(url: RedisUrl, config: Config): Redis[] {
  const options = {
    username: url.sentinelUsername,
    password: url.sentinelPassword,
    family: url.family,
    tls: url.tls ? readTlsOptions(config.redis.tls) : undefined,
    commandTimeout: SENTINEL_OPTIONS.sentinelCommandTimeout,
    retryStrategy: null,
    enableReadyCheck: false,
  };
  return url.addresses.map((address) => new Redis({ ...CLIENT_OPTIONS, ...options, ...address }).on('error', () => {}));
}

export const getPrimaries = (client: RedisClient): Redis[] =>
  client instanceof Cluster ? client.nodes('master') : [client];

/** ioredis has no API for this. Call it after a block, when a timeout would fire before the replies are read. */
export function restartSocketTimeouts(client: RedisClient): void {
  for (const node of getPrimaries(client))
    (Reflect.get(node, 'socketTimeoutTimer') as NodeJS.Timeout | undefined)?.refresh();
}

function readTlsOptions({ servername, ...files }: Config['redis']['tls']): ConnectionOptions {
  const readPemFile = (name: keyof typeof files): Buffer | undefined => {
    try {
      return files[name] === undefined ? undefined : readFileSync(files[name]);
    } catch (error) {
      throw new StartError(`Cannot read redis.tls.${name}: ${(error as Error).message}`);
    }
  };
  return {
    ca: readPemFile('ca'),
    cert: readPemFile('cert'),
    key: readPemFile('key'),
    ...(servername && { servername }),
  };
}
