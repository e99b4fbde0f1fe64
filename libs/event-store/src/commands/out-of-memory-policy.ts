import type { Command, SessionEvent } from '#libs/session';

/** Fits a command with a bot's name, such as `/approve@example_bot all`. */
const MAX_BARE_COMMAND_CHARS = 64;

/**
 * Whether a command is stored even when Redis is at `maxmemory`. Accepted work must be able to finish or be stopped,
 * and each such step is bounded by that work. Whatever else adds a caller's bytes is rejected.
 */
export function isAllowedOutOfMemory(command: Command, events: readonly SessionEvent[]): boolean {
  switch (command.type) {
    case 'receive': {
      const [received] = events;
      const isBareCommand =
        received?.type === 'message.received' && !received.mode && received.text.length <= MAX_BARE_COMMAND_CHARS;
      return isBareCommand && events.some(endsOrUnblocksWork);
    }
    case 'decideApproval':
      return (command.decision.reason?.length ?? 0) <= MAX_BARE_COMMAND_CHARS;
    case 'reportTask':
      return command.report.type !== 'progress';
    case 'putSchedule':
    case 'edit':
    case 'pause':
    case 'reply':
    case 'retry':
      return false;
    default:
      return true;
  }
}

const endsOrUnblocksWork = ({ type }: SessionEvent): boolean =>
  type === 'session.stopped' || type === 'task.ended' || type === 'approval.decided';
