import {
  getCommandName,
  hasRole,
  parseBasePath,
  readEnvironmentVariable,
  StartError,
  waitForStopSignal,
  type ProcessRole,
} from '#libs/common';
import { getAgentConfigs, loadConfig, Timings, usesDemoModel } from '#libs/config';
import { startPrivateRedis } from '#libs/redis/embedded';
import { assertOperatorToken } from './auth/operator-token.js';
import { installProcessHandlers } from './process-handlers.js';
import { startServer } from './start-server.js';

export interface ServeOptions {
  role: ProcessRole;
  config?: string;
  host: string;
  port: number;
  basePath?: string;
}

/** Runs the service until the process receives a stop signal. */
export async function runServer({ role, config: file, host, port, ...options }: ServeOptions): Promise<void> {
  installProcessHandlers();
  const basePath = parseBasePath(options.basePath ?? '', '--base-path');
  const config = loadConfig({ file, env: process.env });
  const token = readEnvironmentVariable('STEERQ_TOKEN');
  // `Credentials` checks it too, but only after the private Redis has been installed and started.
  if (token) assertOperatorToken(token);

  const timings = new Timings(Number(readEnvironmentVariable('STEERQ_TEST_TIME_SCALE') ?? 1));
  await runWithRedis(async (redisUrl) => {
    await using service = await startServer({ role, config, host, port, basePath, redisUrl, token, timings });
    const stopped = waitForStopSignal();
    console.log(`steerq ${role} listening on ${service.url}`);
    if (hasRole(role, 'worker') && [...getAgentConfigs(config).values()].some(usesDemoModel))
      console.log(formatDemoNotice(role, service.url));
    await stopped;
  });
}

/** Runs `task` on the Redis that the environment names, or on a private one that lasts as long as the task. */
async function runWithRedis(task: (url: string) => Promise<void>): Promise<void> {
  const url = readEnvironmentVariable('STEERQ_REDIS_URL');
  if (url) return task(url);

  const redis = await startPrivateRedis(readEnvironmentVariable('STEERQ_DATA_DIR') ?? '.steerq');
  const crashed = redis.exited.then((log) => {
    throw new StartError(`The private Redis has exited. Start steerq again to resume from its data.\n${log}`);
  });
  try {
    await Promise.race([task(redis.url), crashed]);
  } finally {
    await redis.stop();
  }
}

function formatDemoNotice(role: ProcessRole, url: string): string {
  const notice = 'No model is configured, so a scripted demo model is answering.';
  if (role === 'worker') return notice;
  const commandName = getCommandName();
  return `
${notice}

Open the console at ${url} and press "Send a burst" to see steering. Or try, in another terminal:

  ${commandName} chat --url ${url}
      Send a line, then another while its slow tool runs.
  ${commandName} demo
      Watch four users write at once, in each of the four modes.

The API is described at ${url}/docs and the queues are at ${url}/admin/queues
For a real model, set STEERQ_MODEL_BASE_URL, STEERQ_MODEL_NAME and STEERQ_MODEL_API_KEY.`;
}
