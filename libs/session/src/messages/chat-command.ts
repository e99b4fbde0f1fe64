import type { ApprovalCommand } from '../approvals/approval.js';
import type { CommandTask } from '../events.js';
import { parseQueueArguments, type QueueCommand } from './queue-command.js';

export const COMMAND_NAMES = [
  'queue',
  'steer',
  'stop',
  'new',
  'status',
  'review',
  'compact',
  'approve',
  'tasks',
] as const;
export type CommandName = (typeof COMMAND_NAMES)[number];

/** It is not in `COMMAND_NAMES`, because no role can withhold it. */
export interface RetryCommand {
  name: 'retry';
}

export type ChatCommand =
  | { name: 'stop' | 'new' | 'status' }
  | { name: 'steer'; body: string }
  | ({ name: 'queue' } & QueueCommand)
  | RetryCommand
  | { name: 'tasks'; cancelledId?: string; isInvalid?: true }
  | CommandTask
  | ApprovalCommand;

const COMMAND_PATTERN =
  /^\s*[/!](queue|steer|tell|stop|new|reset|status|review|compact|approve|deny|retry|tasks)(?:@[\w.-]+)?:?(?=\s|$)/i;

/** The command that a message's text is, or `undefined` for ordinary text. */
export function parseChatCommand(text: string): ChatCommand | undefined {
  const match = COMMAND_PATTERN.exec(text);
  if (!match) return undefined;
  const keyword = match[1]!.toLowerCase();
  const argumentText = text.slice(match[0].length).trim();

  if (keyword === 'queue') return { name: 'queue', ...parseQueueArguments(argumentText) };
  if (keyword === 'steer' || keyword === 'tell') return { name: 'steer', body: argumentText };
  if (keyword === 'review') return { name: 'review', instructions: argumentText || undefined };
  if (keyword === 'approve' || keyword === 'deny') {
    const [, selector, reason] = /^(\S+)\s*(.+)?$/s.exec(argumentText) ?? [];
    return { name: 'approve', approve: keyword === 'approve', selector, reason };
  }
  if (keyword === 'tasks') {
    const [match, cancelledId] = /^(?:list|cancel\s+(\S+)|)$/i.exec(argumentText) ?? [];
    return { name: 'tasks', cancelledId, isInvalid: match === undefined || undefined };
  }
  if (argumentText) return undefined;
  if (keyword === 'retry') return { name: 'retry' };
  return { name: keyword === 'stop' || keyword === 'status' || keyword === 'compact' ? keyword : 'new' };
}

/** The ordinary message that a command wraps, as in `/steer TEXT`. */
export const getCommandBody = (command: ChatCommand): string | undefined =>
  ('body' in command && command.body) || undefined;
