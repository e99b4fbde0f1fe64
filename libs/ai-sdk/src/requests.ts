// The requests that change a session.
import type { UIMessage } from 'ai';
import { ProblemError, SteerqError, type Message, type NewMessage, type Session } from '#libs/client';
import type { ApprovalResponse } from './approvals.js';
import { readMessageContent } from './files.js';
import { createRewindId, getPageId } from './message-ids.js';

const LOOKUP_PAGE_SIZE = 20;
const MAX_PAGE_SIZE = 500;

const hasStatus = (error: unknown, status: number): boolean => error instanceof ProblemError && error.status === status;

/** Replaces the history from `message` on: with its content if it was edited, or else with the stored content. */
export async function rewindToMessage(
  session: Session,
  message: UIMessage,
  isEdit: boolean,
  fields: Partial<NewMessage>,
): Promise<Message> {
  const storedId = await findStoredId(session, message.id);
  // `regenerate` is also how a page repeats a request that failed.
  if (storedId === undefined) return sendUserMessage(session, message, fields);
  const { text, attachments } = isEdit ? await readMessageContent(message) : ({} as Partial<NewMessage>);
  return session.rewind(storedId, { id: createRewindId(message.id), sender: fields.sender, text, attachments });
}

export async function sendUserMessage(
  session: Session,
  message: UIMessage,
  fields: Partial<NewMessage>,
): Promise<Message> {
  const { text, attachments } = await readMessageContent(message);
  return session.send({
    ...fields,
    id: message.id,
    text,
    attachments: attachments.length > 0 ? attachments : undefined,
  });
}

/** The id of the message's current version, which another tab may have created. Undefined if it was never stored. */
async function findStoredId(session: Session, pageId: string): Promise<string | undefined> {
  let page = await session.messages({ limit: LOOKUP_PAGE_SIZE });
  for (let isFirstPage = true; ; isFirstPage = false) {
    const match = page.messages.filter((item) => item.role === 'user').findLast(({ id }) => getPageId(id) === pageId);
    if (match) return match.id;
    if (isFirstPage && !(await hasMessage(session, pageId))) return undefined;
    if (page.before === undefined)
      throw new SteerqError(`The message ${JSON.stringify(pageId)} is no longer in the conversation. Reload the page.`);
    page = await session.messages({ before: page.before, limit: MAX_PAGE_SIZE });
  }
}

async function hasMessage(session: Session, id: string): Promise<boolean> {
  try {
    await session.get(id);
    return true;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}

/** A request that is already decided or has expired is not an error: its events update the page. */
export async function sendDecision(
  session: Session,
  { request, isApproved, reason }: ApprovalResponse,
  { sender }: Partial<NewMessage>,
): Promise<void> {
  try {
    await session[isApproved ? 'approve' : 'deny'](request, { reason, sender });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}
