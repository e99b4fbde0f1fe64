import type { WebClient } from '@slack/web-api';
import type { ChatAddress, OutboundFile } from '../platform.js';

export const MAX_FILE_BYTES = 1_000_000_000;

/** Only the last of the upload's three requests shares the file, so an interrupted upload shows nothing. */
export function sendFile(
  api: WebClient,
  { chat, thread }: ChatAddress,
  { name, data }: OutboundFile,
): Promise<unknown> {
  const upload = { channel_id: chat, file: data, filename: name };
  return api.filesUploadV2(thread ? { ...upload, thread_ts: thread } : upload);
}
