import type { API } from '@discordjs/core';
import type { ChatAddress, OutboundFile } from '../platform.js';

/** The limit of a server without boosts. */
export const MAX_FILE_BYTES = 10 * 1024 * 1024;
export const MAX_NONCE_CHARS = 25;

export function sendFile(
  api: API,
  { chat }: ChatAddress,
  { name, mediaType, data, replyTo, nonce }: OutboundFile,
): Promise<unknown> {
  return api.channels.createMessage(chat, {
    files: [{ name, data, contentType: mediaType }],
    message_reference: replyTo ? { message_id: replyTo, fail_if_not_exists: false } : undefined,
    nonce: nonce.slice(0, MAX_NONCE_CHARS),
    enforce_nonce: true,
    allowed_mentions: { parse: [] },
  });
}
