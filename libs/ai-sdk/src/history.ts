// Converts a history page to the SDK's messages, with the ids and the order that streaming would have given them.
import type { PageMessage, PageUserMessage } from '#libs/client';
import { getEventReplyId, getReplyId, isStopId } from './message-ids.js';
import {
  appendNotice,
  createFileParts,
  createOperatorReply,
  createReply,
  createTextParts,
  createUserMessage,
} from './parts.js';
import type { Reply, SteerqUIMessage } from './types.js';

const getTakenSeq = ({ steeredSeq, startedSeq }: PageUserMessage): number | undefined => steeredSeq ?? startedSeq;

/** A message that waited during a run belongs after that run's reply. */
function getPosition(message: PageMessage): number {
  if (message.role === 'assistant') return message.seq;
  return getTakenSeq(message) ?? (message.status === 'queued' ? Number.MAX_SAFE_INTEGER : message.seq);
}

/** `activeReplies` are those of the events from `runSeq` on. They replace the page's, which have no tool parts. */
export function convertPage(
  { messages, runSeq = Infinity }: { messages: readonly PageMessage[]; runSeq?: number },
  activeReplies: readonly Reply[] = [],
): SteerqUIMessage[] {
  const sortedMessages = messages
    .filter((message) => (message.role === 'user' ? !message.kind && !isStopId(message.id) : message.seq < runSeq))
    .toSorted((a, b) => getPosition(a) - getPosition(b));
  const repliesById = collectReplies(sortedMessages);
  for (const reply of activeReplies) repliesById.set(reply.id, reply);

  const groups = sortedMessages
    .filter((message) => message.role === 'user')
    .map((message) => {
      const reply = repliesById.get(getReplyId(message.id));
      repliesById.delete(getReplyId(message.id));
      return {
        position: getPosition(message),
        messages: [createUserMessage(message.id, message), ...(reply ? [reply] : [])],
      };
    });
  for (const reply of repliesById.values()) groups.push({ position: reply.metadata.seq, messages: [reply] });
  return groups.sort((a, b) => a.position - b.position).flatMap((group) => group.messages);
}

function collectReplies(messages: readonly PageMessage[]): Map<string, Reply> {
  const repliesById = new Map<string, Reply>();
  const getReply = (message: PageUserMessage): Reply => {
    const id = getReplyId(message.id);
    if (!repliesById.has(id))
      repliesById.set(id, createReply(id, getTakenSeq(message) ?? message.seq, message.steeredSeq !== undefined));
    return repliesById.get(id)!;
  };

  let unanswered: PageUserMessage | undefined;
  for (const message of messages) {
    if (message.role === 'user') {
      if (getTakenSeq(message)) unanswered = message;
      continue;
    }
    const id = getEventReplyId(message.seq);
    const parts = [...createTextParts(message.text), ...createFileParts(message.attachments)];
    if (message.runId === undefined) repliesById.set(id, createOperatorReply(id, message));
    else if (unanswered) getReply(unanswered).parts = parts;
    else repliesById.set(id, { ...createReply(id, message.seq), parts });
    unanswered = undefined;
  }

  const userMessages = messages.filter((message) => message.role === 'user');
  for (const [index, message] of userMessages.entries()) {
    const { notice } = message;
    if (!notice || isSettledWithNext(message, userMessages[index + 1])) continue;
    const reply = getReply(message);
    reply.parts = appendNotice(reply.parts, notice);
  }
  return repliesById;
}

/** Whether both are in one run and have the same notice, which is then shown after the later one. */
const isSettledWithNext = (message: PageUserMessage, next: PageUserMessage | undefined): boolean =>
  next?.notice?.text === message.notice!.text &&
  getTakenSeq(message) !== undefined &&
  (next.steeredSeq !== undefined || next.startedSeq === message.startedSeq);
