import type { MessagesOptions, Session } from '#libs/client';
import { Conversation, convertDueEvent } from './conversation.js';
import { linkAttachments, type FileUrlResolver } from './files.js';
import { convertPage } from './history.js';
import { getPageId } from './message-ids.js';
import type { LoadedMessages } from './types.js';

/** One page of history. The newest one comes with the conversation from which a stream continues. */
export async function loadMessagePage(
  session: Session,
  options: MessagesOptions,
  resolveUrl: FileUrlResolver,
): Promise<LoadedMessages & { conversation?: Conversation }> {
  const { signal } = options;
  const isNewest = options.before === undefined;
  const [page, info] = await Promise.all([session.messages(options), isNewest ? session.info({ signal }) : undefined]);
  const { before, runSeq } = page;
  const messages = await Promise.all(page.messages.map((message) => linkAttachments(message, resolveUrl)));
  if (!isNewest) return { messages: convertPage({ messages, runSeq }), before };

  const conversation = new Conversation(runSeq === undefined ? page.seq : runSeq - 1);
  for (const message of messages) {
    if (message.role !== 'user') continue;
    conversation.shownIds.add(getPageId(message.id));
    if (message.status === 'queued' && message.seq <= conversation.seq) conversation.addWaitingMessage(message.id);
  }
  if (runSeq !== undefined) {
    for await (const event of session.events({ after: conversation.seq, signal })) {
      if (event.seq > page.seq) break;
      conversation.applyItem(await linkAttachments(convertDueEvent(event), resolveUrl));
      if (event.seq === page.seq) break;
    }
  }
  // A request from before the active run can only be a task's.
  for (const approval of info?.approvals ?? [])
    if (approval.seq < (runSeq ?? page.seq + 1)) conversation.requestApproval(approval);
  return { messages: convertPage({ messages, runSeq }, conversation.takeChangedReplies()), before, conversation };
}
