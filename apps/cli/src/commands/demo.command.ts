import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '#libs/client';
import { StartError, waitForStopSignal } from '#libs/common';
import { startPrivateRedis } from '#libs/redis/embedded';
import { MODES, type Mode } from '#libs/session';
import { runBackgroundTask } from '../demo/background-task.js';
import { runBurst } from '../demo/burst.js';
import { serveScriptedResponses } from '../demo/scripted-responses.js';
import { ServerProcess } from '../demo/server-process.js';
import { formatModeTimeline, formatTaskTimeline } from '../demo/timeline.js';

const DEMO_TIMEOUT_MS = 60_000;

export interface DemoFlags {
  runtime: 'native' | 'codex';
}

export async function runDemoCommand({ runtime }: DemoFlags): Promise<void> {
  const interruptController = new AbortController();
  void waitForStopSignal().then(() => interruptController.abort());
  process.stdout.on('error', () => interruptController.abort());
  console.log(
    'Alice asks the agent for a plan. While its tool runs, four people write. What happens depends on the mode.\n' +
      'This is the real service, with one API process, two workers and a temporary Redis; only the model is scripted.',
  );
  const modelUrl = runtime === 'codex' ? await serveScriptedResponses() : undefined;
  if (modelUrl) console.log('Each worker drives a real Codex app-server.');

  const directory = await mkdtemp(join(tmpdir(), 'steerq-demo-'));
  try {
    await runWithService(directory, modelUrl, (client) => runScenarios(client, directory, interruptController.signal));
  } catch (error) {
    if (!interruptController.signal.aborted) throw error;
    process.exitCode = 130;
  } finally {
    // An app-server may still be closing its files.
    await rm(directory, { recursive: true, maxRetries: 5 });
  }
}

async function runWithService(
  directory: string,
  modelUrl: string | undefined,
  callback: (client: Client) => Promise<void>,
): Promise<void> {
  const redis = await startPrivateRedis(directory);
  const serverProcesses = (['api', 'worker', 'worker'] as const).map(
    (role) => new ServerProcess(role, redis.url, directory, modelUrl),
  );
  try {
    const [url] = await Promise.all(serverProcesses.map((serverProcess) => serverProcess.url));
    await callback(new Client({ url: url! }));
  } finally {
    await Promise.all(serverProcesses.map((serverProcess) => serverProcess.killProcess()));
    await redis.stop();
  }
}

/** Runs the burst in every mode and the background task concurrently, each in its own session. */
async function runScenarios(client: Client, directory: string, interruptSignal: AbortSignal): Promise<void> {
  const timeoutSignal = AbortSignal.timeout(DEMO_TIMEOUT_MS);
  const signal = AbortSignal.any([interruptSignal, timeoutSignal]);
  try {
    const runMode = async (mode: Mode): Promise<string> =>
      formatModeTimeline(mode, await runBurst(client.session(mode), mode, directory, signal));
    const taskTimeline = runBackgroundTask(client.session('background'), directory, signal).then(formatTaskTimeline);
    console.log(`\n${(await Promise.all([...MODES.map(runMode), taskTimeline])).join('\n\n')}`);
  } catch (error) {
    throw timeoutSignal.aborted
      ? new StartError(`The demo did not finish in ${DEMO_TIMEOUT_MS / 1000} seconds.`)
      : error;
  }
}
