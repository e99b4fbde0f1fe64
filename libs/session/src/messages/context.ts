// Messages with the status `recorded`. They start no run, and enter the history with the next run or boundary.
import { CommandRejectedError } from '../errors.js';
import type { EventData } from '../events.js';
import type { SessionState, WaitingMessage } from '../state.js';
import type { FinalStatus } from './message.js';
import { settleMessages } from './notices.js';
import { isGrantSuperset, type ToolGrant } from './tool-grant.js';

export const MAX_CONTEXT_MESSAGES = 1000;

export const recordAsContext = (messageId: string, notice?: string): EventData => ({
  type: 'message.settled',
  messageId,
  status: 'recorded',
  notice,
});

/** Removes messages from the queue. An event states a fact, so it is kept as context. */
export const discardMessages = (
  messages: readonly WaitingMessage[],
  status: FinalStatus,
  notice: string,
): EventData[] =>
  messages.flatMap((message) =>
    message.kind === 'event' ? recordAsContext(message.id) : settleMessages([message], status, notice),
  );

export function assertContextCapacity({ context = [] }: SessionState): void {
  if (context.length < MAX_CONTEXT_MESSAGES) return;
  throw new CommandRejectedError(
    'queue-full',
    `${MAX_CONTEXT_MESSAGES} messages with wake: false wait for the session's next run, which is the limit.`,
  );
}

/** Like steering, context joins no run that has more tools, unless it arrived before that run's request at `requestSeq`. */
export function getContextIds(
  { context = [] }: SessionState,
  runTools: ToolGrant,
  requestSeq = 0,
): string[] | undefined {
  const ids = context
    .filter(({ offered, seq, tools }) => !offered && (seq < requestSeq || isGrantSuperset(tools, runTools)))
    .map(({ id }) => id);
  return ids.length > 0 ? ids : undefined;
}
