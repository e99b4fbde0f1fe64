import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Session, SessionEvent } from '#libs/client';
import { LogReader } from './log-reader.js';

const SENDER = { id: 'alice', name: 'Alice' };

/** Starts a task, chats while it runs, and returns the log once the task's result is answered. */
export async function runBackgroundTask(
  session: Session,
  directory: string,
  signal: AbortSignal,
): Promise<SessionEvent[]> {
  await using reader = new LogReader(session, signal);
  await writeFile(join(directory, session.key), '');

  await session.send({ text: 'Compare the venues in the background', sender: SENDER }, { signal });
  await reader.readUntilIdle(1);
  await reader.readUntil(() => reader.countEvents('task.progressed') > 0);
  await session.send({ text: 'Meanwhile, is Friday free?', sender: SENDER }, { signal });
  await reader.readUntilIdle(2);

  await writeFile(join(directory, `${session.key}.task`), '');
  await reader.readUntilIdle(3);
  return reader.log;
}
