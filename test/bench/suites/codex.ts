// steerq's overhead per Codex turn, relative to calling the same app-server directly, without HTTP, log or Redis.
import assert from 'node:assert/strict';
import { configSchema } from '#libs/config';
import type * as LaunchModule from '../../../libs/agent/src/runtimes/codex/launch.ts';
import type * as SettingsModule from '../../../libs/agent/src/runtimes/codex/settings.ts';
import type * as ThreadModule from '../../../libs/agent/src/runtimes/codex/thread.ts';
import { waitUntil } from '../../support/index.ts';
import type { Bench } from '../bench.ts';
import { requestJson, executeStandardRun, REPLY } from '../http.ts';
import { runClosedLoop, getMedian, createRange, measureDurationMs } from '../measure.ts';
import tools from '../tools.mjs';

const ROUNDS = 5;

// Node cannot load the sources, whose imports end in `.js`, and a static import would make dist/ a compiler input.
const importBuiltModule = (name: string) => import(`../../../dist/libs/agent/src/runtimes/codex/${name}.js`);
const { launchAppServer }: typeof LaunchModule = await importBuiltModule('launch');
const { buildThreadSettings }: typeof SettingsModule = await importBuiltModule('settings');
const { Thread }: typeof ThreadModule = await importBuiltModule('thread');

async function runDirectTurn(thread: ThreadModule.Thread): Promise<void> {
  let reply;
  for await (const { id, method, params } of thread.startTurn(
    [{ role: 'user', text: 'look it up' }],
    new AbortController().signal,
  )) {
    if (method === 'item/completed' && params.item.type === 'agentMessage') reply = params.item.text;
    if (method !== 'item/tool/call') continue;
    thread.server.sendResponse(id, { success: true, contentItems: [{ type: 'inputText', text: 'found' }] });
  }
  assert.equal(reply, REPLY);
}

export default async (bench: Bench) => {
  const { url: model } = await bench.startServer('responses-model.ts');
  const runtime = { kind: 'codex' };
  const { url } = await bench.startSteerq({ redis: await bench.startRedis(), model, config: { runtime } });
  const server = await launchAppServer(
    configSchema.parse({ runtime, model: { baseUrl: `${model}/v1`, name: 'bench' } }),
  );
  bench.onStop(() => server.close());
  const turns = bench.scaleCount(20);

  async function runDirectTurns(concurrency: number): Promise<void> {
    const settings = { ...buildThreadSettings(tools), experimentalRawEvents: false };
    const threads = await Promise.all(createRange(concurrency).map(() => Thread.startThread(server, settings)));
    await runClosedLoop(concurrency, turns, (clientIndex) => runDirectTurn(threads[clientIndex]));
  }

  let sessionCount = 0;
  async function runSteerqTurns(concurrency: number): Promise<void> {
    const keys = createRange(concurrency).map(() => `codex-${sessionCount++}`);
    await runClosedLoop(concurrency, turns, (clientIndex) => executeStandardRun(url, keys[clientIndex]!));
    // The reply precedes the end of the turn. Wait until idle, because the direct turns also wait for the end.
    for (const key of keys)
      await waitUntil(async () => (await requestJson(`${url}/v1/sessions/${key}`)).state === 'idle');
  }

  for (const concurrency of [1, 8]) {
    const rounds: [number, number][] = [];
    // Alternate the two variants, so that system noise affects both equally. The first round is a warm-up.
    for (const _ of createRange(bench.quick ? 2 : ROUNDS + 1)) {
      rounds.push([
        await measureDurationMs(() => runDirectTurns(concurrency)),
        await measureDurationMs(() => runSteerqTurns(concurrency)),
      ]);
    }
    const [directMs, steerqMs] = [0, 1].map((index) =>
      getMedian(rounds.slice(1).map((round) => round[index]! / turns)),
    );
    const title = `Codex turn, ${concurrency} at a time`;
    bench.reportMetric(`${title}: the app-server alone`, directMs!, 'ms');
    bench.reportMetric(`${title}: through steerq`, steerqMs!, 'ms');
    bench.reportMetric(`${title}: overhead`, (steerqMs! / directMs! - 1) * 100, '%', { atMost: 10 });
  }
};
