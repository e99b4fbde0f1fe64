import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Redis } from 'ioredis';
import { Client } from '#libs/client';
import { sendRequest } from '../support/http.ts';
import { replyWithEcho, SteerqProcess, TcpProxy, waitUntil } from '../support/index.ts';
import { useCluster } from '../support/use-cluster.ts';
import { useCollector } from '../support/use-collector.ts';

const TOKEN = 'an-operator-token-for-this-test';
const KEY = 'a-bot-key-for-this-test-only-0123456789';
const PRIVATE_TEXT = 'private-words';
const WITHOUT_SDK = {
  NODE_OPTIONS: `--import ${new URL('../fixtures/without-opentelemetry.mjs', import.meta.url).href}`,
};

const env = { STEERQ_TOKEN: TOKEN, STEERQ_LOG_LEVEL: 'debug' };
const collector = useCollector(env);
const cluster = useCluster({
  apis: 1,
  workers: 1,
  timeScale: 0.4,
  env,
  config: { worker: { concurrency: 1 }, access: { keys: { bot: { secret: KEY, prefix: 'bot:' } } } },
});

const getStats = () => new Client({ url: cluster.api.getNextUrl(), token: TOKEN }).stats();

async function scrapeMetrics({ url }) {
  const { body } = await sendRequest(url, '/metrics', { headers: cluster.api.headers });
  const samples = [...body.matchAll(/^(\w.*) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}

/** Resolves to a function that returns each counter's increase since this call, summed over all processes. */
async function snapshotCounters() {
  const scrapeAll = () => Promise.all([...cluster.apis, ...cluster.workers].map(scrapeMetrics));
  const before = await scrapeAll();
  return async () => {
    const after = await scrapeAll();
    const sumSeries = (scrapes, series) => scrapes.reduce((total, samples) => total + (samples[series] ?? 0), 0);
    const counters = after.flatMap(Object.keys).filter((series) => /^steerq_(?!busy)\w+_(total|count)\b/.test(series));
    const increases = counters.map((series) => [series, sumSeries(after, series) - sumSeries(before, series)]);
    return Object.fromEntries(increases.filter(([, increase]) => increase !== 0));
  };
}

const parseLogLines = ({ output }) => output.match(/^\{.*\}$/gm).map((line) => JSON.parse(line));

describe('metrics', () => {
  it('count each event once, whichever process wrote it, and take no label from a sender or a model', async () => {
    const getIncreases = await snapshotCounters();
    const session = cluster.createSession();
    const first = await session.startRunAtModelCall('A', {
      sender: { id: PRIVATE_TEXT },
      route: { channel: PRIVATE_TEXT },
    });
    first.reportUsage(100, 7);
    first.callTools('work', PRIVATE_TEXT);
    const tool = await session.tools.takeNext();
    await session.send('B', { route: { channel: PRIVATE_TEXT } });
    await session.send('C', { mode: 'followup' });
    await session.ask('/status');
    await session.postMessage(' ');
    tool.returnResult();
    (await session.model.takeNext()).sendReply('Done');
    (await session.model.takeNext()).sendError(404);
    await session.waitUntilIdle();

    expect(await getIncreases()).toEqual({
      'steerq_messages_received_total{mode="steer"}': 2,
      'steerq_messages_received_total{mode="followup"}': 1,
      'steerq_messages_received_total{mode="none"}': 1,
      'steerq_messages_settled_total{status="answered"}': 2,
      'steerq_messages_settled_total{status="handled"}': 1,
      'steerq_messages_settled_total{status="failed"}': 1,
      'steerq_requests_refused_total{code="invalid"}': 1,
      steerq_accept_seconds_count: 3,
      'steerq_wait_seconds_count{mode="steer"}': 2,
      'steerq_wait_seconds_count{mode="followup"}': 1,
      steerq_steer_delay_seconds_count: 1,
      'steerq_runs_total{agent="default",outcome="completed"}': 1,
      'steerq_runs_total{agent="default",outcome="failed"}': 1,
      'steerq_run_seconds_count{agent="default"}': 2,
      'steerq_model_seconds_count{agent="default"}': 3,
      'steerq_tokens_total{agent="default",kind="input"}': 100,
      'steerq_tokens_total{agent="default",kind="output"}': 7,
      'steerq_tool_results_total{outcome="ok"}': 1,
      'steerq_tool_results_total{outcome="error"}': 1,
      'steerq_tool_seconds_count{tool="work",outcome="ok"}': 1,
    });

    const received = await session.getEventsByType('message.received');
    const [run1, run2] = await session.getEventsByType('run.started');
    const waits = [run1, await session.waitForEvent('messages.steered'), run2].map(
      ({ at }, index) => at - received[index].at,
    );
    expect((await scrapeMetrics(cluster.workers[0])).steerq_steer_delay_seconds_sum).toBe(waits[1] / 1000);

    const sumPoints = (points, name) => points.reduce((sum, point) => sum + point[name], 0);
    const { points, stepMs, at } = await waitUntil(async () => {
      const latest = await getStats();
      return sumPoints(latest.points, 'accepted') >= 4 && sumPoints(latest.points, 'failed') >= 1 && latest;
    });
    const totals = ['accepted', 'answered', 'failed', 'waited', 'waitMs'].map((name) => sumPoints(points, name));
    expect(totals).toEqual([4, 2, 1, 3, waits[0] + waits[1] + waits[2]]);
    expect(Math.max(...points.map(({ maxWaitMs }) => maxWaitMs))).toBe(Math.max(...waits));
    expect(points.map((point) => point.at)).toEqual(
      Array.from({ length: 90 }, (_, index) => at - (at % stepMs) - (89 - index) * stepMs),
    );
  });

  it('require the operator token, on every role', async () => {
    const [api, worker] = [cluster.apis[0].url, cluster.workers[0].url];
    const getStatuses = (url, path) =>
      Promise.all(
        ['wrong', KEY, TOKEN].map(async (secret) => {
          return (await sendRequest(url, path, { headers: { authorization: `Bearer ${secret}` } })).status;
        }),
      );
    expect(await getStatuses(api, '/metrics')).toEqual([401, 403, 200]);
    expect(await getStatuses(worker, '/metrics')).toEqual([401, 403, 200]);
    expect(await getStatuses(api, '/v1/stats')).toEqual([401, 403, 200]);
  });

  it("show a full worker's backlog, whose age a further message does not reset", async () => {
    const [busy, waiting] = [cluster.createSession(), cluster.createSession()];
    const request = await busy.startRunAtModelCall('A');
    await waiting.send('B');
    const { backlog } = await waitUntil(async () => {
      const latest = await getStats();
      return latest.backlog.sessions > 0 && latest.workers[0].runs > 0 && latest;
    });
    await waiting.send('C');

    const later = await getStats();
    const [{ pid }] = cluster.workers;
    const { owner } = await busy.waitForEvent('run.started');
    expect(later.workers).toEqual([
      { id: owner.split('.')[0], host: hostname(), pid, startedAt: expect.any(Number), runs: 1, capacity: 1 },
    ]);
    expect(later.backlog.sessions).toBe(1);
    expect(later.backlog.oldestMs).toBeGreaterThanOrEqual(backlog.oldestMs);
    const getGauges = async (steerq) => {
      const samples = await scrapeMetrics(steerq);
      return ['runs_active', 'runs_capacity', 'workers', 'backlog_sessions'].map((name) => samples[`steerq_${name}`]);
    };
    expect([await getGauges(cluster.apis[0]), await getGauges(cluster.workers[0])]).toEqual([
      [0, 0, 1, 1],
      [1, 1, 1, 1],
    ]);

    waiting.model.setHandler(replyWithEcho);
    request.sendReply('Done');
    await waiting.waitUntilIdle();
    expect((await getStats()).backlog).toEqual({ sessions: 0, oldestMs: 0, undelivered: 0, delayed: 0 });
  });

  it('still include worker reports while Redis is out of memory', async () => {
    const redis = new Redis(cluster.redis.url);
    const session = cluster.createSession();
    const request = await session.startRunAtModelCall('A');
    await waitUntil(async () => (await getStats()).workers[0].runs === 1);
    await redis.config('SET', 'maxmemory', '1');
    try {
      request.sendReply('Done');
      expect(await waitUntil(async () => (await getStats()).workers[0]?.runs === 0)).toBe(true);
    } finally {
      await redis.config('SET', 'maxmemory', '0');
      redis.disconnect();
    }
  });

  it('are still served while Redis is unavailable, without the cluster gauges', async () => {
    await cluster.redis.kill();
    const samples = await scrapeMetrics(cluster.apis[0]);
    const names = ['redis_up', 'runs_active', 'workers', 'backlog_oldest_seconds'];
    expect(names.map((name) => samples[`steerq_${name}`])).toEqual([0, 0, undefined, undefined]);
  });
});

describe('traces', () => {
  async function sendTraced(session, text, flags = '01') {
    const [traceId, spanId] = [16, 8].map((bytes) => randomBytes(bytes).toString('hex'));
    const headers = { ...cluster.api.headers, traceparent: `00-${traceId}-${spanId}-${flags}` };
    await sendRequest(cluster.api.getNextUrl(), `${session.path}/messages`, {
      headers,
      body: { text: `${text} ${session.key}` },
    });
    return { traceId, spanId };
  }

  const waitForSpans = ({ traceId }, count) =>
    waitUntil(() => {
      const spans = collector.spans.filter((span) => span.traceId === traceId);
      return spans.length >= count && spans;
    });

  /** Each span as its parent's name and its own, with the role that made it. */
  const formatSpanTree = (spans, caller) =>
    spans
      .map(({ name, parentSpanId, resource, status }) => {
        const parent = [{ ...caller, name: 'caller' }, ...spans].find(({ spanId }) => spanId === parentSpanId);
        return `${parent?.name} > ${name} (${resource['steerq.role']})${status.code === 2 ? ' failed' : ''}`;
      })
      .sort();

  it("extend from the caller's span to the model and the tools, and hold no text", async () => {
    const session = cluster.createSession();
    const first = await sendTraced(session, PRIVATE_TEXT);
    const request = await session.model.takeNext();
    request.reportUsage(100, 7);
    request.callTools({ name: 'work', args: { q: PRIVATE_TEXT } }, PRIVATE_TEXT);
    const tool = await session.tools.takeNext();
    const steering = await sendTraced(session, PRIVATE_TEXT);
    tool.throwError(PRIVATE_TEXT);
    (await session.model.takeNext()).sendReply(PRIVATE_TEXT);

    const [spans, steered] = [await waitForSpans(first, 6), await waitForSpans(steering, 2)];
    expect(formatSpanTree(spans, first)).toEqual([
      'accept > invoke_agent default (worker)',
      'accept > wait (worker)',
      'caller > accept (api)',
      'invoke_agent default > chat gated (worker)',
      'invoke_agent default > chat gated (worker)',
      'invoke_agent default > execute_tool work (worker) failed',
    ]);
    expect(formatSpanTree(steered, steering)).toEqual(['accept > wait (worker)', 'caller > accept (api)']);

    const findSpan = (candidates, name) => candidates.find((span) => span.name === name);
    const [run, waits] = [
      findSpan(spans, 'invoke_agent default'),
      [spans, steered].map((candidates) => findSpan(candidates, 'wait')),
    ];
    expect(run.links.map(({ spanId }) => spanId)).toEqual(waits.map(({ spanId }) => spanId));
    expect(waits[1].links.map(({ spanId }) => spanId)).toEqual([run.spanId]);
    expect(findSpan(spans, 'chat gated').attributes).toEqual({
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai-compatible',
      'gen_ai.request.model': 'gated',
      'gen_ai.usage.input_tokens': 100,
      'gen_ai.usage.output_tokens': 7,
      'steerq.outcome': 'ok',
    });
    const { startTimeUnixNano, endTimeUnixNano } = findSpan(spans, 'execute_tool work');
    const times = [await session.waitForEvent('tool.started'), await session.waitForEvent('tool.finished')];
    expect([startTimeUnixNano, endTimeUnixNano]).toEqual(times.map(({ at }) => `${at}000000`));
    expect(collector.requests.filter(({ body }) => body.includes(PRIVATE_TEXT))).toEqual([]);
  });

  it('continue across a take-over, which is also counted and logged', async () => {
    const session = cluster.createSession();
    const caller = await sendTraced(session, 'A');
    await session.model.takeNext();
    await waitForSpans(caller, 2);
    await cluster.workers[0].kill();
    const newWorker = await cluster.startProcess('worker');
    (await session.model.takeNext()).sendError(404);

    expect(formatSpanTree(await waitForSpans(caller, 4), caller)).toEqual([
      'accept > invoke_agent default (worker) failed',
      'accept > wait (worker)',
      'caller > accept (api)',
      'invoke_agent default > chat gated (worker) failed',
    ]);
    expect((await scrapeMetrics(newWorker))['steerq_run_resumes_total{cause="crash"}']).toBe(1);
    const { runId, owner } = await session.waitForEvent('run.started');
    expect(await waitUntil(() => parseLogLines(newWorker).find(({ msg }) => msg.startsWith('Took over')))).toEqual({
      level: 'warn',
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      pid: newWorker.pid,
      hostname: hostname(),
      session: session.key,
      runId,
      from: owner,
      msg: 'Took over a run from a lost worker',
    });
    await waitUntil(async () => (await getStats()).workers.map(({ pid }) => pid).join() === String(newWorker.pid));
  });

  it("follow the caller's choice not to sample, and start a new trace after a malformed header", async () => {
    const session = cluster.createSession();
    session.model.setHandler(replyWithEcho);
    const unsampled = await sendTraced(session, 'A', '00');
    await session.waitUntilIdle();
    await sendTraced(session, 'B', 'zz');

    const getSessionSpans = () =>
      collector.spans.filter(({ attributes }) => attributes['steerq.session'] === session.key);
    const [{ traceId }] = await waitUntil(() => getSessionSpans().length >= 2 && getSessionSpans());
    expect(formatSpanTree(await waitForSpans({ traceId }, 4), { spanId: undefined })).toEqual([
      'accept > invoke_agent default (worker)',
      'accept > wait (worker)',
      'caller > accept (api)',
      'invoke_agent default > chat gated (worker)',
    ]);
    expect(await waitForSpans(unsampled, 0)).toEqual([]);
  });

  describe('in a process of its own', () => {
    let steerq;
    const startApi = (extraEnv) =>
      (steerq = new SteerqProcess(['serve', '--role', 'api', '--port', '0'], {
        STEERQ_REDIS_URL: cluster.redis.url,
        ...extraEnv,
      }));
    const postMessage = () => sendRequest(steerq.url, '/v1/sessions/alone/messages', { body: { text: '/status' } });
    afterEach(() => steerq.kill());

    it('use protobuf by default, take the standard settings, and are sent before it exits', async () => {
      await startApi({
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${collector.url}/v1/traces`,
        OTEL_EXPORTER_OTLP_HEADERS: 'x-team=orders',
        OTEL_SERVICE_NAME: 'order-bot',
        OTEL_BSP_SCHEDULE_DELAY: '600000',
      }).waitUntilListening();
      await postMessage();
      await steerq.terminate();

      const sent = collector.requests.filter(({ headers }) => headers['x-team'] === 'orders');
      expect(
        sent.map(({ headers, body }) => [headers['content-type'], body.includes('order-bot'), body.includes('accept')]),
      ).toEqual([['application/x-protobuf', true, true]]);
    });

    it('are exported at exit although Redis is unavailable', async () => {
      const redisProxy = await TcpProxy.start(cluster.redis.port);
      await startApi({
        STEERQ_REDIS_URL: `redis://127.0.0.1:${redisProxy.port}`,
        OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
        OTEL_SERVICE_NAME: 'exits-in-outage',
        OTEL_BSP_SCHEDULE_DELAY: '600000',
      }).waitUntilListening();
      await postMessage();
      await redisProxy.stop();
      expect((await postMessage()).status).toBe(503);

      expect(await steerq.terminate()).toEqual({ code: 0, signal: null });

      expect(collector.requests.filter(({ body }) => body.includes('exits-in-outage'))).toHaveLength(1);
    });

    it('log a collector that rejects them, and messages are still accepted', async () => {
      await startApi({
        OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.url}/wrong`,
        OTEL_BSP_SCHEDULE_DELAY: '20',
      }).waitUntilListening();
      await postMessage();
      await steerq.waitForOutput(/"cause":"Not Found","msg":"Could not export traces"/);
      expect((await postMessage()).status).toBe(202);
    });

    it('need no OpenTelemetry package when disabled', async () => {
      await startApi(WITHOUT_SDK).waitUntilListening();
      expect([(await postMessage()).status, (await sendRequest(steerq.url, '/metrics')).status]).toEqual([202, 200]);
    });

    it('say what to install when enabled', async () => {
      startApi({ ...WITHOUT_SDK, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url });
      expect((await steerq.waitForExit()).code).toBe(1);
      expect(steerq.output).toMatch(
        /^steerq: Tracing needs an optional install\. .*\n {2}npm install( "@opentelemetry\/[\w-]+@\^[\d.]+"){5}\n.*OTEL_SDK_DISABLED=true\.\n$/,
      );
    });
  });
});

describe('the log', () => {
  it('has a line for each event at the level debug, and none of their text', async () => {
    const session = cluster.createSession();
    const tool = await session.startRunAtToolCall(
      PRIVATE_TEXT,
      { sender: { name: PRIVATE_TEXT } },
      { name: 'work', args: { q: PRIVATE_TEXT } },
    );
    tool.returnResult(PRIVATE_TEXT);
    (await session.model.takeNext()).sendReply(PRIVATE_TEXT);
    await session.waitUntilIdle();

    const events = (await session.getEvents()).map(({ seq, type }) => [seq, type]);
    const getSessionLogLines = () =>
      cluster.processes.flatMap(({ steerq }) => parseLogLines(steerq)).filter((line) => line.session === session.key);
    await waitUntil(() => getSessionLogLines().length >= events.length);
    expect(
      getSessionLogLines()
        .map(({ seq, msg }) => [seq, msg])
        .sort(([a], [b]) => a - b),
    ).toEqual(events);
    expect(
      cluster.processes.filter(({ steerq }) => [PRIVATE_TEXT, TOKEN].some((secret) => steerq.output.includes(secret))),
    ).toEqual([]);
  });

  it('lists the valid levels when given an invalid one', async () => {
    const steerq = new SteerqProcess(['serve', '--port', '0'], {
      STEERQ_REDIS_URL: cluster.redis.url,
      STEERQ_LOG_LEVEL: 'loud',
    });
    expect([(await steerq.waitForExit()).code, steerq.output]).toEqual([
      1,
      'steerq: STEERQ_LOG_LEVEL must be one of: trace, debug, info, warn, error, fatal, silent.\n',
    ]);
  });
});
