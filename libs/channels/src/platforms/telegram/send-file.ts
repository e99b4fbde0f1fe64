import { InputFile, type Api } from 'grammy';
import type { ChatAddress, OutboundFile } from '../platform.js';

export const MAX_FILE_BYTES = 50_000_000;

/** A document keeps its name and bytes, which a photo would not. */
export function sendFile(
  api: Api,
  { chat, thread }: ChatAddress,
  { name, data, replyTo }: OutboundFile,
): Promise<unknown> {
  // grammY writes the name into a multipart header as it is.
  return api.sendDocument(chat, new InputFile(data, `"${name.replace(/["\\/]/g, '_')}"`), {
    message_thread_id: thread ? Number(thread) : undefined,
    reply_parameters: replyTo ? { message_id: Number(replyTo), allow_sending_without_reply: true } : undefined,
  });
}
