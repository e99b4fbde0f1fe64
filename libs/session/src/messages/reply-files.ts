// The files that tools have attached, from their results until a reply takes them.
import type { EventOf } from '../events.js';
import { getScheduledAttachments } from '../schedules/scheduled-message.js';
import type { RunState, SessionState } from '../state.js';
import { getTotalSize, type Attachment } from './attachment.js';
import { isSameRoute, type Route } from './message.js';

export interface ReplyFile {
  attachment: Attachment;
  route?: Route;
  /** The id of the event with its task's result. */
  messageId?: string;
}

/** Tells the model that it need not link to the files. */
export const formatAttachmentNote = (attachments: readonly Attachment[]): string =>
  `[These files will be sent with your reply: ${attachments.map(({ name }) => JSON.stringify(name)).join(', ')}]`;

/** A child session's replies take none, because its task's result takes them all. */
export function getReplyAttachments(state: SessionState, run: RunState): Attachment[] | undefined {
  if (!state.replyFiles || state.parent) return undefined;
  const files = state.replyFiles.filter((file) => belongsToReply(state, run, file));
  return files.length > 0 ? files.map(({ attachment }) => attachment) : undefined;
}

function belongsToReply({ waiting, context = [] }: SessionState, run: RunState, file: ReplyFile): boolean {
  const isResultMessage = ({ id }: { id: string }): boolean => id === file.messageId;
  if (run.unanswered.some(isResultMessage)) return true;
  return isSameRoute(file.route, run.route) && !waiting.some(isResultMessage) && !context.some(isResultMessage);
}

export function removeSentFiles(state: SessionState): SessionState['replyFiles'] {
  const remainingFiles = state.replyFiles?.filter((file) => !belongsToReply(state, state.run!, file));
  return remainingFiles?.length ? remainingFiles : undefined;
}

export function addReplyFiles(
  { replyFiles = [], attachmentBytes = 0 }: SessionState,
  attachments: readonly Attachment[],
  target: Omit<ReplyFile, 'attachment'>,
): Pick<SessionState, 'replyFiles' | 'attachmentBytes'> {
  return {
    replyFiles: [...replyFiles, ...attachments.map((attachment) => ({ attachment, ...target }))],
    attachmentBytes: attachmentBytes + getTotalSize(attachments),
  };
}

export function evolveToolFiles(state: SessionState, { result }: EventOf<'tool.finished'>): Partial<SessionState> {
  const { attachments = [], images = [] } = result;
  if (attachments.length + images.length === 0) return {};
  const { route, abortReason } = state.run!;
  const { replyFiles, attachmentBytes } = addReplyFiles(state, attachments, { route });
  return {
    // A call can return after `/stop` has discarded its run's files.
    ...(attachments.length > 0 && abortReason !== 'stop' && { replyFiles }),
    attachmentBytes: attachmentBytes! + getTotalSize(images),
  };
}

/** The files whose bytes `/new` must not delete. */
export const getRetainedAttachments = (state: SessionState): Attachment[] => [
  ...getScheduledAttachments(state),
  ...(state.outbox?.pending.flatMap(({ attachments = [] }) => attachments) ?? []),
];
