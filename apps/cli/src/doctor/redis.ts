import type { Redis } from 'ioredis';
import { readEnvironmentVariable } from '#libs/common';
import type { Config } from '#libs/config';
import {
  FORMAT_KEY,
  getRedisInfo,
  LATEST_FORMAT,
  getPrimaries,
  RedisConnections,
  findDurabilityRisk,
  getSyncPolicy,
  hasOnlineReplica,
  type RedisInfo,
} from '#libs/redis';
import { findInstalledRedisServer } from '#libs/redis/embedded';
import {
  createFailResult,
  createOkResult,
  createWarnResult,
  runCheck,
  type CheckResult,
  type Finding,
} from './finding.js';

const MEMORY_WARNING_RATIO = 0.8;
const RESTART_ADVICE =
  'If your service does not allow that, make sure that it fails over before it restarts a primary.';

export const checkRedis = (config: Config): Promise<Finding[]> =>
  runCheck('redis', () => checkConfiguredRedis(config), suggestFix);

async function checkConfiguredRedis(config: Config): Promise<CheckResult | CheckResult[]> {
  const url = readEnvironmentVariable('STEERQ_REDIS_URL');
  if (!url) return checkInstalledServer();
  using redis = await RedisConnections.openConnections(url, config);
  const results = (await Promise.all(getPrimaries(redis.commands).map(checkRedisNode))).flat();
  if (redis.storedFormat === LATEST_FORMAT) return results;
  const advice = `Once no process of 0.1.0 runs, send "SET ${FORMAT_KEY} ${LATEST_FORMAT}" to Redis and restart steerq.`;
  return [
    ...results,
    createWarnResult('Logs are stored uncompressed, in format 1, and take twice the memory.', advice),
  ];
}

async function checkInstalledServer(): Promise<CheckResult> {
  const serverCommand = await findInstalledRedisServer();
  if (serverCommand)
    return createOkResult(`STEERQ_REDIS_URL is not set, so \`serve\` runs ${serverCommand} as a private Redis.`);
  return createWarnResult(
    'STEERQ_REDIS_URL is not set and no Redis 7 or later is installed, so `serve` will try to fetch one.',
    'Set STEERQ_REDIS_URL, or install Redis or Valkey.',
  );
}

async function checkRedisNode(node: Redis): Promise<CheckResult[]> {
  const info = await getRedisInfo(node);
  const address = `${node.options.host}:${node.options.port}`;
  const risk = await findDurabilityRisk(node, info);
  const memoryRatio = Number(info.maxmemory) > 0 ? Number(info.used_memory) / Number(info.maxmemory) : 0;

  const problems = [
    risk
      ? createWarnResult(
          `${address}: ${risk.description}`,
          `${risk.fix} ${risk.isTolerated ? RESTART_ADVICE : 'Then remove redis.acceptDataLoss.'}`,
        )
      : await checkSyncPolicy(node, info, address),
    hasUnguardedReplicas(node, info) &&
      createWarnResult(
        `${address} keeps accepting messages if it is partitioned from its replicas, and loses them if one is promoted.`,
        'Set "min-replicas-to-write 1", with two replicas so that a failover leaves one.',
      ),
    memoryRatio >= MEMORY_WARNING_RATIO &&
      (memoryRatio < 1 ? createWarnResult : createFailResult)(
        `${address} uses ${Math.round(memoryRatio * 100)}% of its maxmemory. A full Redis refuses new messages.`,
        'Raise maxmemory, or configure `archive` to move idle sessions out.',
      ),
    info.aof_last_write_status === 'err' &&
      createFailResult(`${address} cannot write to its disk.`, 'Free or repair that disk.'),
  ].filter((problem) => typeof problem === 'object');
  return problems.length > 0
    ? problems
    : [
        createOkResult(
          `${address} is version ${info.valkey_version ?? info.redis_version}, and persists acknowledged writes.`,
        ),
      ];
}

async function checkSyncPolicy(node: Redis, info: RedisInfo, address: string): Promise<CheckResult | undefined> {
  const policy = await getSyncPolicy(node, info);
  if (policy.kind !== 'deferred' || !policy.setting) return undefined;
  return createWarnResult(
    `${address} has "${policy.setting}", so each message and tool call waits up to two seconds for a sync.`,
    'Set "appendfsync always" and "no-appendfsync-on-rewrite no".',
  );
}

/** steerq asks the sentinels before it continues without a replica, and a cluster's partitioned primary stops by itself. */
const hasUnguardedReplicas = (node: Redis, info: RedisInfo): boolean =>
  hasOnlineReplica(info) && !info.min_slaves_good_slaves && !node.options.sentinels && info.cluster_enabled !== '1';

function suggestFix(errorMessage: string): string {
  if (/WRONGPASS|NOAUTH/.test(errorMessage))
    return 'Put the right user and password in STEERQ_REDIS_URL: redis://USER:PASSWORD@host.';
  if (/NOPERM/.test(errorMessage)) return 'Give the ACL user the rights that docs/redis.md lists.';
  if (errorMessage.startsWith('Cannot use'))
    return 'Start Redis, or correct the host, the port and the scheme in STEERQ_REDIS_URL.';
  return 'Change Redis or STEERQ_REDIS_URL as that says. Until then steerq does not start.';
}
