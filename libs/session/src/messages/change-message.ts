// Changes to a message that no run has taken.
import { CommandRejectedError } from '../errors.js';
import type { EventData } from '../events.js';
import { getOpenStatus, type SessionState, type WaitingMessage } from '../state.js';
import { getCommandBody, parseChatCommand } from './chat-command.js';
import { NOTICES, settleMessages } from './notices.js';
import { assertQueueSizeLimit } from './queue-limits.js';
import { getPolicyGrant, type MessagePolicy } from './receive-message.js';
import { isGrantSuperset } from './tool-grant.js';

/** The message keeps its tool grant, so `editor`, if given, must have all of it. */
export function editMessage(state: SessionState, messageId: string, text: string, editor?: MessagePolicy): EventData[] {
  const { commands, task, retryOf, taskId, kind, tools } = getEditableMessage(state, messageId);
  if (editor && !isGrantSuperset(getPolicyGrant(editor, state.agent), tools))
    throw new CommandRejectedError(
      'forbidden',
      'The message may use a tool that the editor may not. Send a new message.',
    );
  if (taskId) throw new CommandRejectedError('invalid', "A task's result cannot be edited.");
  if (retryOf)
    throw new CommandRejectedError('invalid', 'A retry cannot be edited. Withdraw it and send a new message.');
  if (task) throw new CommandRejectedError('invalid', 'A command cannot be edited. Withdraw it and send it anew.');
  const command = commands === false ? undefined : parseChatCommand(text);
  const body = command && getCommandBody(command);
  if (command && !body)
    throw new CommandRejectedError('invalid', 'An edit cannot turn a message into a command. Send it anew.');
  const isScheduled = getOpenStatus(state, messageId) === 'scheduled';
  assertQueueSizeLimit(text, state, isScheduled ? 'scheduled' : 'waiting', messageId);
  return [{ type: 'message.edited', messageId, text, body, kind }];
}

export const withdrawMessage = (state: SessionState, messageId: string): EventData[] =>
  settleMessages([getEditableMessage(state, messageId)], 'cancelled', NOTICES.withdrawn);

function getEditableMessage(state: SessionState, messageId: string): WaitingMessage {
  const message = state.waiting.concat(state.scheduled ?? []).find(({ id }) => id === messageId);
  if (!message)
    throw new CommandRejectedError('conflict', 'The message is no longer waiting, so it cannot be changed.');
  if (message.offered)
    throw new CommandRejectedError('conflict', 'The message is on its way to the agent, so it cannot be changed.');
  return message;
}
