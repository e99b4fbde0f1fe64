import { parseChatCommand } from '#libs/session';

/** Whether `text` is a command that aborts the run and cancels the waiting messages. */
export function isStopCommand(text: string): boolean {
  const name = parseChatCommand(text)?.name;
  return name === 'stop' || name === 'new';
}
