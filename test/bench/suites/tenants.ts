// How tenants share full workers, and what it costs Redis.
import { ModelServer, waitUntil, type ModelRequest, type RedisServer } from '../../support/index.ts';
import type { Bench } from '../bench.ts';
import { postAndWait, postMessage } from '../http.ts';
import { createRange, getMedian, getPercentile, measureDurationMs, runClosedLoop } from '../measure.ts';
import { getRedisInfo } from '../redis-info.ts';

const WORKER_COUNT = 2;
const WORKER_CONCURRENCY = 32;
const CLIENT_COUNT = 50;
const LATENCY_MS = 200;

/** An API and two workers. Each message's text is its tenant. */
class TenantService {
  readonly answeredTenants: string[] = [];
  url = '';
  redis!: RedisServer;
  latencyMs = LATENCY_MS;
  #heldRequests?: ModelRequest[];
  readonly #startedTenants: string[] = [];
  #sessionCount = 0;

  async start(bench: Bench, tenants?: object): Promise<this> {
    const model = await new ModelServer().start();
    bench.onStop(() => model.stop());
    model.handler = (request) => (this.#heldRequests ? this.#heldRequests.push(request) : this.#answerRequest(request));
    const redis = (this.redis = await bench.startRedis());
    const config = {
      model: { baseUrl: model.baseUrl, name: 'bench' },
      worker: { concurrency: WORKER_CONCURRENCY },
      tenants,
    };
    this.url = (await bench.startSteerq({ redis, config, role: 'api' })).url;
    await Promise.all(createRange(WORKER_COUNT).map(() => bench.startSteerq({ redis, config, role: 'worker' })));
    return this;
  }

  /** The model answers nothing until all of the messages wait. */
  async createBacklog(count: number, getTenant: (index: number) => string): Promise<void> {
    const heldRequests = (this.#heldRequests = []);
    let postedCount = 0;
    await runClosedLoop(CLIENT_COUNT, count / CLIENT_COUNT, () => {
      const tenant = getTenant(postedCount++);
      return postMessage(this.url, `s${this.#sessionCount++}`, { text: tenant, tenant });
    });
    await waitUntil(async () => (await this.redis.call('LLEN', '{steerq:jobs}:sessions:wait')) === 0, {
      timeoutMs: 60_000,
    });
    this.#heldRequests = undefined;
    // Spread over one latency, as the runs of a real service are.
    for (const request of heldRequests) setTimeout(() => this.#answerRequest(request), Math.random() * this.latencyMs);
  }

  async measureAnswersMs(tenant: string, count: number): Promise<number[]> {
    const ask = () => postAndWait(this.url, `s${this.#sessionCount++}`, { text: tenant, tenant });
    const durations = [];
    while (durations.length < count) durations.push(await measureDurationMs(ask));
    return durations;
  }

  /** How many other runs start between the post of a message and the start of its own. */
  async countOvertakingRuns(tenant: string): Promise<number> {
    const firstIndex = this.#startedTenants.length;
    await postMessage(this.url, `s${this.#sessionCount++}`, { text: tenant, tenant });
    await waitUntil(() => this.#startedTenants.includes(tenant, firstIndex));
    return this.#startedTenants.indexOf(tenant, firstIndex) - firstIndex;
  }

  async waitForAnswers(count: number): Promise<void> {
    await waitUntil(() => this.answeredTenants.length >= count, { timeoutMs: 300_000 });
  }

  #answerRequest(request: ModelRequest): void {
    this.#startedTenants.push(request.newTexts[0]!);
    setTimeout(() => {
      this.answeredTenants.push(request.newTexts[0]!);
      request.sendReply('Done');
    }, this.latencyMs);
  }
}

async function measureBacklogIsolation(bench: Bench): Promise<void> {
  const service = await new TenantService().start(bench);
  const [backlogCount, sampleCount] = [bench.quick ? 500 : 10_000, bench.scaleCount(100)];
  const idleMs = await service.measureAnswersMs('small', sampleCount);
  // Enough that `backlogCount` still wait after the last sample.
  const totalCount = backlogCount + sampleCount * 100;
  await service.createBacklog(totalCount, () => 'large');
  const busyMs = await service.measureAnswersMs('small', sampleCount);

  const overtakingCounts = [];
  for (const index of createRange(5)) overtakingCounts.push(await service.countOvertakingRuns(`new-${index}`));

  const waitingCount = totalCount + 2 * sampleCount - service.answeredTenants.length;
  bench.reportMetric("another tenant's messages still waiting at the end", waitingCount, '', { atLeast: backlogCount });
  bench.reportMetric('runs that start between its post and its own: median', getMedian(overtakingCounts), '');
  bench.reportMetric('one message: p50 when idle', getMedian(idleMs), 'ms');
  bench.reportMetric('one message: p50 during that backlog', getMedian(busyMs), 'ms');
  const ratio = getPercentile(busyMs, 0.99) / getPercentile(idleMs, 0.99);
  bench.reportMetric('one message: p99 during that backlog ÷ p99 when idle', ratio, '×', { atMost: 2 });
  await bench.stopAll();
}

async function measureShares(bench: Bench): Promise<void> {
  const service = await new TenantService().start(bench, { heavy: { weight: 3 } });
  const [firstIndex, answerCount] = [WORKER_COUNT * WORKER_CONCURRENCY, bench.quick ? 200 : 2000];
  await service.createBacklog(2 * answerCount + 100, (index) => (index % 2 ? 'heavy' : 'light'));
  await service.waitForAnswers(firstIndex + answerCount);

  const tenants = service.answeredTenants.slice(firstIndex, firstIndex + answerCount);
  const heavyCount = tenants.filter((tenant) => tenant === 'heavy').length;
  const ratio = heavyCount / (answerCount - heavyCount);
  bench.reportMetric('weights 3 and 1: ratio of their answers', ratio, '×', { atLeast: 2.7, atMost: 3.3 });
  await bench.stopAll();
}

async function measureRedisWork(bench: Bench, tenantCount: number, messageCount: number) {
  const service = await new TenantService().start(bench);
  service.latencyMs = 0;
  await service.createBacklog(messageCount, (index) => `tenant-${index % tenantCount}`);
  await service.waitForAnswers(messageCount);
  const info = await getRedisInfo(service.redis);
  await bench.stopAll();
  return { CPU: info.used_cpu_user! + info.used_cpu_sys!, commands: info.total_commands_processed! };
}

async function measureTenantCountCost(bench: Bench): Promise<void> {
  const messageCount = bench.scaleCount(10_000);
  const few = await measureRedisWork(bench, 10, messageCount);
  const many = await measureRedisWork(bench, messageCount, messageCount);
  for (const unit of ['CPU', 'commands'] as const) {
    const metric = `Redis ${unit} per waiting message: ${messageCount} tenants ÷ 10 tenants`;
    bench.reportMetric(metric, many[unit] / few[unit], '×', { atMost: 1.2 });
  }
}

export default async function runTenantsSuite(bench: Bench): Promise<void> {
  await measureBacklogIsolation(bench);
  await measureShares(bench);
  await measureTenantCountCost(bench);
}
