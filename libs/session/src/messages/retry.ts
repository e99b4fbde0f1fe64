// Queues failed messages again, each as a new message.
import { CommandRejectedError } from '../errors.js';
import type { EventData, EventOf } from '../events.js';
import { assertRouteCapacity } from '../outbox/create-deliveries.js';
import { isRewound } from '../rewind/rewind.js';
import type { SessionState } from '../state.js';
import { DEFAULT_AGENT } from './agent-selection.js';
import { pickChatContext } from './chat-context.js';
import { assertQueueSizeLimit, applyDropPolicy } from './queue-limits.js';
import type { Sender } from './message.js';
import { createContextRefs } from './private-context.js';
import type { MessagePolicy } from './receive-message.js';
import { RESERVED_ID_PREFIXES } from './reserved-ids.js';
import { canUseCommand, getToolGrant } from './role.js';
import { intersectGrants } from './tool-grant.js';

/** A message that failed in a run: its `message.received`, with its transcript and the text of its last edit. */
export type FailedMessage = EventOf<'message.received'> & { failedRunId: string };

/** A failed message, and what the configuration says about its sender now. */
export interface Retry {
  failed: FailedMessage;
  sender?: Sender;
  via?: string;
  /** It brings a private context, in place of the failed message's. */
  hasPrivateContext?: boolean;
  policy: MessagePolicy;
}

/** It is derived from the failed message, so the log's index of ids admits one retry and the state needs no list. */
export const getRetryId = ({ seq }: { seq: number }): string => RESERVED_ID_PREFIXES.retry + seq;

/** The id of the message that its sender wrote, at the start of a chain of retries. */
export const getOriginalId = ({ retry, messageId }: EventOf<'message.received'>): string =>
  retry?.originalId ?? messageId;

/** Queues all of `retries` or throws. A retry never evicts or interrupts, whatever the session's settings. */
export function retryMessages(state: SessionState, retries: readonly Retry[]): EventData[] {
  const waiting = [...state.waiting];
  return retries.map(({ failed, sender, via, hasPrivateContext, policy: { role, defaults, hasWorkspace } }) => {
    const { messageId, failedRunId, text, body, route, commands, attachments, task, caller, seq, at } = failed;
    if (task?.name === 'call')
      throw new CommandRejectedError('conflict', "A background task's call cannot be retried.");
    if (isRewound(state, failed)) throw new CommandRejectedError('conflict', 'A rewind has replaced the message.');
    if (task && !canUseCommand(role, task.name))
      throw new CommandRejectedError('forbidden', `The sender's role may no longer use /${task.name}.`);
    assertQueueSizeLimit(text, { ...state, waiting });
    applyDropPolicy({ ...state, waiting }, { ...defaults, ...state.settings, drop: 'new' });
    assertRouteCapacity(state, { via, route });

    const id = getRetryId(failed);
    const { kind, scheduleId, taskId, chainLength, agents } = failed;
    const roleTools = getToolGrant(role, hasWorkspace?.(state.agent ?? DEFAULT_AGENT) ?? false);
    waiting.push({ id, seq, at, text, mode: 'followup' });
    return {
      type: 'message.received',
      messageId: id,
      text,
      body,
      sender,
      route,
      commands,
      via,
      caller,
      mode: 'followup',
      kind,
      scheduleId,
      taskId,
      chainLength,
      // An event may have no sender whose role would restrict it.
      tools: kind === 'event' ? intersectGrants(failed.tools, roleTools) : roleTools,
      agents,
      task,
      attachments,
      hasSpeech: failed.hasSpeech,
      transcript: failed.transcript,
      ...pickChatContext(failed),
      cannotApprove: via && !canUseCommand(role, 'approve') ? true : undefined,
      contextRefs: hasPrivateContext ? createContextRefs(state, { id, sender, route }) : failed.contextRefs,
      retryOf: messageId,
      retry: { originalId: getOriginalId(failed), failedRunId },
    };
  });
}
