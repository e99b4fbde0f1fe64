// The changes to a watched page's messages that no chunk can express.
import type { UIMessage } from 'ai';
import type { EventOf } from '#libs/client';
import { getAnsweredId, getPageId } from './message-ids.js';
import type { Reply, SteerqUIMessage } from './types.js';

type Messages = SteerqUIMessage[];

export const insertIfAbsent = (messages: Messages, message: SteerqUIMessage): Messages =>
  messages.some(({ id }) => id === message.id) ? messages : insertMessage(messages, message);

export function upsertMessage(messages: Messages, message: SteerqUIMessage): Messages {
  const index = messages.findLastIndex(({ id }) => id === message.id);
  return index === -1 ? insertMessage(messages, message) : messages.with(index, message);
}

/** At the end, except that a reply precedes the user messages that were sent after its own and are unanswered. */
function insertMessage(messages: Messages, message: SteerqUIMessage): Messages {
  const answeredId = message.role === 'assistant' ? getAnsweredId(message.id) : undefined;
  const index = messages.findLastIndex(({ id, role }) => id === answeredId || role !== 'user');
  return index !== -1 && messages[index]!.id === answeredId
    ? messages.toSpliced(index + 1, 0, message)
    : [...messages, message];
}

/** The replies that a rewind to the last user message replaces. `regenerate` removes only one of them. */
export function findReplacedReplies(messages: readonly UIMessage[]): Reply[] {
  const index = messages.findLastIndex(({ role }) => role === 'user');
  const earlierIds = new Set(messages.slice(0, index).map(({ id }) => id));
  return messages.slice(index + 1).filter(({ id }) => !earlierIds.has(getAnsweredId(id))) as Reply[];
}

/** If the page has none of the replaced messages, they are older than all that it has. */
export function removeRewoundMessages(
  messages: Messages,
  { messageId, messageIds }: EventOf<'history.rewound'>,
): Messages {
  const voidIds = new Set([messageId, ...messageIds].map(getPageId));
  return messages.slice(
    0,
    Math.max(
      0,
      messages.findIndex(({ id }) => voidIds.has(id)),
    ),
  );
}
