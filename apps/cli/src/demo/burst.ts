import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Mode, Session, SessionEvent } from '#libs/client';
import { LogReader } from './log-reader.js';

const INITIAL_MESSAGE = ['Alice', 'Plan the team offsite'] as const;
const BURST_MESSAGES = [
  ['Bob', 'Not in May'],
  ['Carol', 'Somewhere by train'],
  ['Dave', 'Keep it to two days'],
  ['Erin', 'Book a vegan option'],
] as const;

/** Starts a run, sends `BURST_MESSAGES` during its tool call, and returns the log once the session is idle. */
export async function runBurst(
  session: Session,
  mode: Mode,
  directory: string,
  signal: AbortSignal,
): Promise<SessionEvent[]> {
  await using reader = new LogReader(session, signal);
  const sendMessage = ([name, text]: readonly [string, string]): Promise<unknown> =>
    session.send({ text, mode, sender: { id: name.toLowerCase(), name } }, { signal });

  await sendMessage(INITIAL_MESSAGE);
  for (const [index, message] of BURST_MESSAGES.entries()) {
    // Each interrupt starts a new run, so the next message waits for that run's tool call.
    await reader.readUntil(() => reader.countEvents('tool.started') > (mode === 'interrupt' ? index : 0));
    await sendMessage(message);
  }
  await writeFile(join(directory, session.key), '');

  await reader.readUntilIdle(BURST_MESSAGES.length + 1);
  return reader.log;
}
