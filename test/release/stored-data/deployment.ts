import { cp, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '#libs/client';
import { FakeWebhookEndpoint } from '../../support/platforms/fake-webhook-endpoint.ts';
import {
  ApiClient,
  getBody,
  GATED_TOOLS,
  ModelServer,
  RedisServer,
  ResponsesServer,
  Session,
  SteerqProcess,
  ToolServer,
  waitUntil,
} from '../../support/index.ts';
import { TranscriptionServer } from '../../support/transcription-server.ts';
import { ARCHIVE_DIRECTORY, JOB_DELAY_MS } from './recording.ts';

const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const CENTURY_MS = 100 * 365 * 86_400_000;

const getFixturePath = (name: string): string => fileURLToPath(new URL(`../../fixtures/${name}`, import.meta.url));

/** Keeps the host name and the build's paths, which a failed job's stack trace would contain, out of Redis. */
export const NODE_OPTIONS = [
  `--import=${new URL('preload.mjs', import.meta.url).href}`,
  '--stack-trace-limit=0',
  // Without this option, `serve` starts a second process to set it.
  '--max-semi-space-size=16',
].join(' ');

export interface ServiceOptions {
  /** The service's time at its start, in milliseconds since the epoch. The default is the system time. */
  startTime?: number;
  /** The default disables archiving, however old the sessions are. */
  archiveAfterIdleMs?: number;
}

export interface Job {
  name: string;
  data: { session: string };
}

/** One `all` process on its own Redis, with the configuration that a recording is made with and opened with. */
export class Deployment {
  /** Contains Redis's RDB file and the archive. */
  dataDirectory = '';
  redis!: RedisServer;
  service?: SteerqProcess;
  readonly api = new ApiClient(() => [this.service!.url]);
  readonly nativeModel = new ModelServer();
  readonly codexModel = new ResponsesServer();
  readonly tools = new ToolServer();
  readonly webhook = new FakeWebhookEndpoint();
  readonly transcription = new TranscriptionServer();

  get client(): Client {
    return new Client({ url: this.api.getNextUrl() });
  }

  get modelViolations(): string[] {
    return [...this.nativeModel.violations, ...this.codexModel.violations];
  }

  /** Starts Redis and the mock servers. Redis and the archive start with a copy of `recordingDirectory`, if given. */
  async startServers(recordingDirectory?: string): Promise<void> {
    this.dataDirectory = await mkdtemp(join(tmpdir(), 'steerq-release-'));
    if (recordingDirectory) await cp(recordingDirectory, this.dataDirectory, { recursive: true });
    const servers = [this.nativeModel, this.codexModel, this.tools, this.webhook, this.transcription];
    await Promise.all(servers.map((server) => server.start()));
    // With `appendonly yes`, Redis does not load the RDB file.
    this.redis = await RedisServer.start({ dir: this.dataDirectory, appendonly: 'no' });
  }

  async startService({ startTime, archiveAfterIdleMs }: ServiceOptions = {}): Promise<void> {
    const configFile = join(this.dataDirectory, 'steerq.json');
    await writeFile(configFile, JSON.stringify(this.#createConfig(archiveAfterIdleMs)));
    const env = {
      STEERQ_REDIS_URL: this.redis.url,
      TOOL_SERVER_URL: this.tools.url,
      CLOCK_OFFSET_MS: String(startTime === undefined ? 0 : startTime - Date.now()),
      NODE_OPTIONS,
    };
    const service = new SteerqProcess(['serve', '--config', configFile, '--port', '0'], env);
    this.service = service;
    await service.waitUntilListening();
    await waitUntil(() => service.isReady());
  }

  /** A session whose key ends in `codex` belongs to the Codex agent. */
  getSession(key: string): Session {
    const model = key.endsWith('codex') ? this.codexModel : this.nativeModel;
    return new Session(key, { api: this.api, model: model.getQueue(key), tools: this.tools.getQueue(key) });
  }

  getWebhookRequests(key: string): FakeWebhookEndpoint['requests'] {
    return this.webhook.requests.filter(({ body }) => body.data.session === key);
  }

  /** The BullMQ jobs that Bull Board lists. */
  async listJobs(queueName: string, status: 'delayed' | 'failed'): Promise<Job[]> {
    const path = `/admin/queues/api/queues?activeQueue=${queueName}&status=${status}&jobsPerPage=100`;
    const { queues } = getBody(
      await this.api.sendRequest<{ queues: { name: string; jobs: Job[] }[] }>('GET', path),
      200,
    );
    return queues.find(({ name }) => name === queueName)!.jobs;
  }

  /** Reads the list of sessions, which does not restore an archived one. */
  async listArchivedKeys(): Promise<string[]> {
    const { sessions } = await this.client.sessions({ limit: 500 });
    return sessions.flatMap(({ key, archived }) => (archived ? [key] : []));
  }

  async stop(): Promise<void> {
    await this.service?.kill();
    this.webhook.stop();
    this.transcription.stop();
    await Promise.all([this.redis, this.nativeModel, this.codexModel, this.tools].map((server) => server?.stop()));
    await rm(this.dataDirectory, { recursive: true });
  }

  #createConfig(archiveAfterIdleMs = CENTURY_MS): object {
    const tools = { module: GATED_TOOLS, approval: ['step'], approvalTimeoutMs: MAX_TIMEOUT_MS };
    return {
      model: { baseUrl: this.nativeModel.baseUrl, name: 'gated' },
      tools,
      agents: {
        codex: { runtime: { kind: 'codex' }, model: { baseUrl: this.codexModel.baseUrl, name: 'gated' }, tools },
        'short-timeout': { tools: { ...tools, approvalTimeoutMs: JOB_DELAY_MS } },
        background: { tools: { module: getFixturePath('background-tools.mjs'), builtin: ['delegate'] } },
        context: { tools: { module: getFixturePath('context-tools.mjs') } },
        files: { tools: { module: getFixturePath('file-tools.mjs') } },
        // A model name has its own circuit breaker, so these agents' outages delay no other session.
        outage: { model: { baseUrl: this.nativeModel.baseUrl, name: 'outage' } },
        repair: { model: { baseUrl: this.nativeModel.baseUrl, name: 'repair' } },
      },
      transcription: this.transcription.config,
      // The feed is trimmed by Redis's clock, which cannot be set.
      feed: { retentionMs: CENTURY_MS },
      channels: { webhook: this.webhook.config },
      archive: { directory: ARCHIVE_DIRECTORY, afterIdleMs: archiveAfterIdleMs },
      redis: { acceptDataLoss: true },
    };
  }
}
