import { CommandRejectedError } from '../errors.js';
import type { SessionState } from '../state.js';

/** A file of a message. Its bytes are kept beside the log, never in it. */
export interface Attachment {
  /** The SHA-256 of the bytes, in hex. */
  id: string;
  name?: string;
  mediaType: string;
  size: number;
}

/** An image or a PDF, as a model is sent it. */
export interface ModelFile {
  name?: string;
  mediaType: string;
  base64: string;
}

export const getTotalSize = (attachments: readonly Attachment[]): number =>
  attachments.reduce((sum, { size }) => sum + size, 0);

export function assertAttachmentSizeLimit(
  state: SessionState,
  attachments: readonly Attachment[],
  limit = Infinity,
): void {
  if ((state.attachmentBytes ?? 0) + getTotalSize(attachments) <= limit) return;
  const cause = `The session's attachments would pass ${limit} bytes (limits.attachments.sessionBytes).`;
  throw new CommandRejectedError('too-large', `${cause} /new deletes the earlier ones.`);
}
