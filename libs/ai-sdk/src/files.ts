import type { FileUIPart, UIMessage } from 'ai';
import { SteerqError, type Attachment, type NewAttachment, type Session } from '#libs/client';
import { NO_TEXT } from './parts.js';
import type { LinkedAttachment } from './types.js';

const BASE64_URL_PATTERN = /^data:[^,]*;base64,/;
const MEDIA_TYPE_PATTERN = /^[\w.+-]+\/[\w.+-]+$/;

export type FileUrlResolver = (attachment: Attachment) => string | Promise<string>;

/** A data URL has an opaque origin. A blob URL of an HTML file would run its scripts as the application's. */
export async function downloadAsDataUrl(session: Session, { id, mediaType }: Attachment): Promise<string> {
  const safeType = MEDIA_TYPE_PATTERN.test(mediaType) ? mediaType : 'application/octet-stream';
  return `data:${safeType};base64,${(await session.attachment(id)).toBase64()}`;
}

/** Adds a `url` to each attachment. A file that cannot be read gets none, so that its message is still shown. */
export async function linkAttachments<Item extends object>(item: Item, resolveUrl: FileUrlResolver): Promise<Item> {
  const { attachments, kind } = item as { attachments?: Attachment[]; kind?: string };
  // An event from a system is not shown.
  if (!attachments || kind) return item;
  const linkAttachment = async (attachment: Attachment): Promise<LinkedAttachment> => {
    try {
      return { ...attachment, url: await resolveUrl(attachment) };
    } catch {
      return attachment;
    }
  };
  return { ...item, attachments: await Promise.all(attachments.map(linkAttachment)) };
}

/** The text and the files of a user message. */
export async function readMessageContent({
  parts,
}: UIMessage): Promise<{ text: string; attachments: NewAttachment[] }> {
  const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
  const attachments = await Promise.all(parts.filter((part) => part.type === 'file').map(readFilePart));
  return { text: text.trim() === '' && attachments.length > 0 ? NO_TEXT : text, attachments };
}

async function readFilePart({ url, filename: name, mediaType }: FileUIPart): Promise<NewAttachment> {
  // A browser gives an empty type to a file whose extension it does not know.
  const fields = { name, mediaType: mediaType || undefined };
  if (BASE64_URL_PATTERN.test(url)) return { ...fields, data: url.slice(url.indexOf(',') + 1) };
  const response = await fetch(url);
  if (!response.ok)
    throw new SteerqError(`The URL of the file ${JSON.stringify(name)} responded with HTTP ${response.status}.`);
  return { ...fields, data: await response.bytes() };
}
