import { ProblemError, type Client, type Sender, type SteerqError } from '#libs/client';
import { OPERATOR_ROLE } from '#libs/session';
import { Chat } from '../chat/chat.js';
import { Screen } from '../chat/screen.js';
import { formatStatusLine } from '../chat/transcript.js';
import { createClient, runRemoteCommand } from '../remote.js';
import { sanitizeLine, sanitizeText } from '../sanitize.js';

export interface ChatFlags {
  session: string;
  url: string;
}

const RETRY_NOTICE_INTERVAL_MS = 30_000;

export const runChatCommand = ({ session: key, url }: ChatFlags): Promise<void> =>
  runRemoteCommand(async () => {
    if (!(await runChat(key, url))) process.exitCode = 1;
  });

async function runChat(key: string, url: string): Promise<boolean> {
  // The first requests are not retried, so that a wrong `url` is reported immediately.
  const client = createClient(url);
  const info = await client.session(key).info();
  const sender = await resolveSender(client);

  const screen = new Screen({ input: process.stdin, output: process.stdout });
  if (screen.isInteractive) {
    screen.printLines([
      `Session "${sanitizeLine(key)}". Keep typing while the agent works: your lines steer it.`,
      'Commands: /stop, /status, /tasks, /new, /queue MODE. Ctrl-D leaves.',
    ]);
  }

  let lastNoticeAt = -Infinity;
  const onRetry = (error: SteerqError): void => {
    if (performance.now() - lastNoticeAt < RETRY_NOTICE_INTERVAL_MS) return;
    lastNoticeAt = performance.now();
    screen.printLines([formatStatusLine(`retrying: ${sanitizeText(error.message)}`)]);
  };
  const session = createClient(url, { onRetry }).session(key);
  return new Chat(session, screen, sender).runUntilDone(info);
}

/** A named sender may approve and use the shell only with a role, and only the operator may assert `operator`. */
async function resolveSender(client: Client): Promise<Sender | undefined> {
  const user = process.env.USER;
  const sender = user ? { id: user, name: user } : undefined;
  return (await isOperator(client)) ? { ...sender, role: OPERATOR_ROLE } : sender;
}

/** A token does not show its kind, so this requests a route that only the operator may read. */
async function isOperator(client: Client): Promise<boolean> {
  try {
    await client.stats();
    return true;
  } catch (error) {
    if (error instanceof ProblemError && error.status === 403) return false;
    throw error;
  }
}
