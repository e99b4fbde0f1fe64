import { Redis } from 'ioredis';
import { findStablePort } from './listen.ts';
import { RedisServer } from './redis-server.ts';
import { waitUntil } from './wait-until.ts';

const SLOTS = 16_384;

/** Several real servers behind one STEERQ_REDIS_URL. */
export abstract class Topology {
  servers: RedisServer[] = [];
  protected readonly program?: { path: string };

  /** Without a program, it is the Redis that the other tests use. */
  constructor(program?: { path: string }) {
    this.program = program;
  }

  abstract get url(): string;

  abstract start(): Promise<void>;

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  protected async addServer(settings: Record<string, string> = {}, sentinelConfig?: string): Promise<RedisServer> {
    const server = await RedisServer.start(settings, { path: this.program?.path, sentinelConfig });
    this.servers.push(server);
    return server;
  }
}

const formatAddresses = (servers: RedisServer[]) => servers.map(({ port }) => `127.0.0.1:${port}`).join(',');
const isInReply = async (server: RedisServer, text: string, ...command: [string, ...string[]]) =>
  String(await server.call(...command)).includes(text);

/** Three primaries, each with a third of the slots. */
export class RedisCluster extends Topology {
  primaries: RedisServer[] = [];
  readonly #busPorts = new Map<RedisServer, number>();

  get url(): string {
    return `redis+cluster://${formatAddresses(this.primaries)}`;
  }

  async start(): Promise<void> {
    this.primaries = await Promise.all([0, 1, 2].map(() => this.#addNode()));
    const getFirstSlot = (index: number) => Math.round((SLOTS * index) / 3);
    for (const [index, node] of this.primaries.entries()) {
      await node.call('CLUSTER', 'ADDSLOTSRANGE', getFirstSlot(index), getFirstSlot(index + 1) - 1);
      await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
    }
    for (const node of this.primaries) await this.#meetPrimaries(node);
    for (const node of this.primaries) await waitUntil(() => isInReply(node, 'cluster_state:ok', 'CLUSTER', 'INFO'));
  }

  async addReplica(primary: RedisServer): Promise<RedisServer> {
    const replica = await this.#addNode();
    const [id, ownId] = [await getNodeId(primary), await getNodeId(replica)];
    await this.#meetPrimaries(replica);
    await waitUntil(() => isInReply(replica, id, 'CLUSTER', 'NODES'));
    await replica.call('CLUSTER', 'REPLICATE', id);
    await waitUntil(() => isInReply(primary, 'state=online', 'INFO', 'replication'));
    for (const node of this.primaries) await waitUntil(() => isInReply(node, ownId, 'CLUSTER', 'REPLICAS', id));
    return replica;
  }

  async getSlot(key: string): Promise<number> {
    return Number(await this.primaries[0]!.call('CLUSTER', 'KEYSLOT', key));
  }

  async getSlotOwner(slot: number): Promise<RedisServer> {
    const ranges = (await this.primaries[0]!.call('CLUSTER', 'SLOTS')) as [number, number, [string, number]][];
    const [, , [, port]] = ranges.find(([first, last]) => first <= slot && slot <= last)!;
    return this.servers.find((server) => server.port === port)!;
  }

  /** Moves a slot to the next node as `redis-cli --cluster reshard` does, pausing after its first key for `halfway`. */
  async migrateSlot(slot: number, onFirstKeyMigrated?: () => Promise<void>): Promise<void> {
    const from = await this.getSlotOwner(slot);
    const to = this.primaries[(this.primaries.indexOf(from) + 1) % this.primaries.length]!;
    const [fromId, toId] = [await getNodeId(from), await getNodeId(to)];
    const source = new Redis(from.url);
    const migrateKeys = async (count: number) => {
      const keys = await source.cluster('GETKEYSINSLOT', slot, count);
      if (keys.length > 0) await source.call('MIGRATE', '127.0.0.1', to.port, '', 0, 10_000, 'KEYS', ...keys);
      return keys.length;
    };
    try {
      await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
      await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
      await migrateKeys(1);
      await onFirstKeyMigrated?.();
      while (await migrateKeys(2));
      for (const node of new Set([to, from, ...this.primaries]))
        await node.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId);
    } finally {
      source.disconnect();
    }
  }

  async #addNode(): Promise<RedisServer> {
    const busPort = await findStablePort();
    const node = await this.addServer({
      'cluster-enabled': 'yes',
      'cluster-port': String(busPort),
      'cluster-node-timeout': '2000',
      'repl-diskless-sync-delay': '0',
    });
    this.#busPorts.set(node, busPort);
    return node;
  }

  async #meetPrimaries(node: RedisServer): Promise<void> {
    for (const other of this.primaries.filter((primary) => primary !== node))
      await node.call('CLUSTER', 'MEET', '127.0.0.1', other.port, this.#busPorts.get(other)!);
  }
}

const getNodeId = async (node: RedisServer) => String(await node.call('CLUSTER', 'MYID'));

/** A primary and its replicas, watched by three sentinels. */
export class RedisSentinel extends Topology {
  initialReplicas: RedisServer[] = [];
  #sentinels: RedisServer[] = [];
  readonly #replicaCount: number;

  constructor(replicaCount: number, program?: { path: string }) {
    super(program);
    this.#replicaCount = replicaCount;
  }

  get url(): string {
    return `redis+sentinel://${formatAddresses(this.#sentinels)}/main`;
  }

  async start(): Promise<void> {
    const settings = { 'repl-diskless-sync-delay': '0' };
    const primary = await this.addServer(settings);
    this.initialReplicas = await Promise.all(
      Array.from({ length: this.#replicaCount }, () => this.addServer(settings)),
    );
    for (const replica of this.initialReplicas) await replica.call('REPLICAOF', '127.0.0.1', primary.port);
    await this.#waitForReplicas(primary);

    const config = [
      `monitor main 127.0.0.1 ${primary.port} 2`,
      'down-after-milliseconds main 2000',
      'failover-timeout main 5000',
    ]
      .map((line) => `sentinel ${line}\n`)
      .join('');
    this.#sentinels = await Promise.all([0, 1, 2].map(() => this.addServer({}, config)));
    for (const sentinel of this.#sentinels)
      await waitUntil(() => isInReply(sentinel, `slaves=${this.#replicaCount},sentinels=3`, 'INFO', 'sentinel'));
  }

  /** Sends a plain `SENTINEL FAILOVER` once all replicas are online, and waits until every sentinel has switched. */
  async forceFailover(): Promise<void> {
    // Not the first sentinel, which clients ask first: they then learn of the switch late.
    const leader = this.#sentinels.at(-1)!;
    const oldPrimary = await this.#getPrimary(leader);
    await this.#waitForReplicas(oldPrimary);
    await waitUntil(() => leader.call('SENTINEL', 'FAILOVER', 'main').catch(() => false));
    for (const sentinel of this.#sentinels)
      await waitUntil(async () => (await this.#getPrimary(sentinel)) !== oldPrimary);
  }

  async #getPrimary(sentinel: RedisServer): Promise<RedisServer> {
    const [, port] = (await sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main')) as string[];
    return this.servers.find((server) => server.port === Number(port))!;
  }

  async #waitForReplicas(primary: RedisServer): Promise<void> {
    const countOnline = async () => String(await primary.call('INFO', 'replication')).split('state=online').length - 1;
    await waitUntil(async () => (await countOnline()) === this.#replicaCount, { timeoutMs: 60_000 });
  }
}
