// The demo's tools module. Each tool runs until the demo has sent its messages, regardless of machine speed.
// The demo signals that by creating a file, named after the session key, in the working directory.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEMO_TOOLS, type Tool } from '#libs/agent';
import { DEFAULT_SETTINGS } from '#libs/session';

const POLL_INTERVAL_MS = 300;
/** Codex is sent steering only after the debounce window. */
const RESULT_DELAY_MS = process.env.DEMO_MODEL_URL ? DEFAULT_SETTINGS.debounceMs + POLL_INTERVAL_MS : 0;

async function waitForFile(path: string, signal: AbortSignal): Promise<void> {
  do await sleep(POLL_INTERVAL_MS, undefined, { signal });
  while (!existsSync(path));
}

const executeLookup: Tool['execute'] = async (_args, { sessionKey, signal }) => {
  await waitForFile(sessionKey, signal);
  return sleep(RESULT_DELAY_MS, 'Done.', { signal });
};

const executeReport: Tool['execute'] = async (_args, context) => {
  context.reportProgress('1 of 3 venues');
  await waitForFile(`${context.sessionKey}.task`, context.signal);
  return 'The lake house is cheapest.';
};

export default DEMO_TOOLS.map((tool): Tool => ({ ...tool, execute: tool.background ? executeReport : executeLookup }));
