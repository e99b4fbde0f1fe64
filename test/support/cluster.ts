import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ConfigInput } from '#libs/config';
import { ApiClient } from './api-client.ts';
import { ModelServer, createSessionKey } from './model-server.ts';
import { RedisServer } from './redis-server.ts';
import type { Topology } from './redis-topologies.ts';
import { ResponsesServer } from './responses-server.ts';
import { Session } from './session.ts';
import { SteerqProcess, type Role } from './steerq-process.ts';
import { TcpProxy } from './tcp-proxy.ts';
import { GATED_TOOLS, ToolServer, type ToolRun } from './tool-server.ts';
import { waitUntil } from './wait-until.ts';

export interface ClusterOptions {
  /** Separate `api` and `worker` processes. Without either count, one process has all roles. */
  apis?: number;
  workers?: number;
  /** Multiplies every process's `Timings`. Below 0.4, a loaded machine causes spurious take-overs. */
  timeScale?: number;
  /** `model` and `tools` are merged over those that point at the test's servers. */
  config?: Omit<ConfigInput, 'model'> & { model?: Partial<ConfigInput['model']> };
  /** In place of the one that suits the runtime. */
  modelServer?: ModelServer;
  /** With a STEERQ_TOKEN here, `api` carries it. */
  env?: NodeJS.ProcessEnv;
  /** Further arguments of `serve`. */
  args?: string[];
  /** redis.conf directives. */
  redis?: Record<string, string>;
  /** In place of one server. `redis` is then its first. */
  topology?: Topology;
  /** Gives each process its own breakable `link` to Redis. */
  proxied?: boolean;
  /** The directory of another build of the package, to run in place of this one. */
  root?: string;
}

/** API and worker processes on one Redis, with a gated model and gated tools. */
export class Cluster {
  redis!: RedisServer;
  readonly model: ModelServer;
  readonly tools = new ToolServer();
  readonly api = new ApiClient(() => this.apis.map(({ url }) => url));
  /** Every process ever started, dead ones too. */
  readonly processes: { role: Role; steerq: SteerqProcess }[] = [];
  readonly #options: ClusterOptions;
  #directory = '';

  constructor(options: ClusterOptions = {}) {
    this.#options = options;
    this.model =
      options.modelServer ?? (options.config?.runtime?.kind === 'codex' ? new ResponsesServer() : new ModelServer());
    if (options.env?.STEERQ_TOKEN) this.api.headers.authorization = `Bearer ${options.env.STEERQ_TOKEN}`;
  }

  get apis(): SteerqProcess[] {
    return [...this.#getLiveProcesses('api'), ...this.#getLiveProcesses('all')].filter(({ url }) => url);
  }

  get workers(): SteerqProcess[] {
    return [...this.#getLiveProcesses('worker'), ...this.#getLiveProcesses('all')].filter(({ url }) => url);
  }

  get configFile(): string {
    return join(this.#directory, 'steerq.json');
  }

  async start(): Promise<this> {
    const { config, redis, topology } = this.#options;
    this.#directory = await mkdtemp(join(tmpdir(), 'steerq-cluster-'));
    const server = topology ? topology.start().then(() => topology.servers[0]!) : RedisServer.start(redis);
    [this.redis] = await Promise.all([server, this.model.start(), this.tools.start()]);
    const model = { baseUrl: this.model.baseUrl, name: 'gated', ...config?.model };
    const tools = { module: GATED_TOOLS, ...config?.tools };
    await writeFile(this.configFile, JSON.stringify({ ...config, model, tools }));
    await this.resetFaults();
    return this;
  }

  /** A session that no other test uses, unless it is given a key. */
  createSession(key = createSessionKey()): Session {
    return new Session(key, { api: this.api, model: this.model.getQueue(key), tools: this.tools.getQueue(key) });
  }

  /** A client of one replica. */
  getApiClient(replica: SteerqProcess): ApiClient {
    return new ApiClient(() => [replica.url], this.api.headers);
  }

  findWorker({ report }: ToolRun): SteerqProcess {
    return this.processes.findLast(({ steerq }) => steerq.pid === report.workerPid)!.steerq;
  }

  /** Starts one more process and waits until it listens. */
  async startProcess(role: Role): Promise<SteerqProcess> {
    const link = this.#options.proxied ? await TcpProxy.start(this.redis.port) : undefined;
    const env = {
      STEERQ_REDIS_URL: link ? `redis://127.0.0.1:${link.port}` : (this.#options.topology ?? this.redis).url,
      TOOL_SERVER_URL: this.tools.url,
      // What `serve` would launch itself again for.
      NODE_OPTIONS: '--max-semi-space-size=16',
      STEERQ_TEST_TIME_SCALE: this.#options.timeScale?.toString(),
      ...this.#options.env,
    };
    const args = ['serve', '--role', role, '--config', this.configFile, '--port', '0'];
    const steerq = new SteerqProcess([...args, ...(this.#options.args ?? [])], env, this.#options.root);
    if (link) steerq.redisProxy = link;
    this.processes.push({ role, steerq });
    return steerq.waitUntilListening();
  }

  /** Starts processes in place of those that have exited. */
  async replaceExitedProcesses(): Promise<void> {
    const { apis, workers } = this.#options;
    const startMissing = (role: Role, count: number) =>
      Array.from({ length: count - this.#getLiveProcesses(role).length }, () => this.startProcess(role));
    if (apis === undefined && workers === undefined) await Promise.all(startMissing('all', 1));
    else await Promise.all([...startMissing('api', apis ?? 1), ...startMissing('worker', workers ?? 1)]);
  }

  /** Undoes every fault, and waits until all processes are ready. */
  async resetFaults(): Promise<void> {
    await this.redis.restartIfStopped();
    this.redis.process.resumeProcess();
    for (const { steerq } of this.processes) {
      steerq.resumeProcess();
      steerq.redisProxy?.restoreTraffic();
    }
    await this.replaceExitedProcesses();
    for (const steerq of [...this.apis, ...this.workers]) await waitUntil(() => steerq.isReady());
  }

  async stop(): Promise<void> {
    await Promise.all(this.processes.map(({ steerq }) => steerq.kill().then(() => steerq.redisProxy?.stop())));
    await Promise.all([(this.#options.topology ?? this.redis).stop(), this.model.stop(), this.tools.stop()]);
    await rm(this.#directory, { recursive: true });
  }

  #getLiveProcesses(expectedRole: Role): SteerqProcess[] {
    return this.processes
      .filter(({ role, steerq }) => role === expectedRole && !steerq.exit)
      .map(({ steerq }) => steerq);
  }
}
