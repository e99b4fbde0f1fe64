import { setTimeout as sleep } from 'node:timers/promises';
import { fetchWithProxy } from '#libs/common';
import type { Config } from '#libs/config';
import { detectMediaType, isGenericMediaType, MAX_FILES, type Upload } from '#libs/ingestion';
import { isAudio, isReadableMediaType, normalizeMediaType, truncateText } from '#libs/session';
import type { Account } from '../account.js';
import { DeliveryError } from '../errors.js';
import { DOWNLOAD_TIMEOUT_MS, type ChatMessage, type FileLocation, type RemoteFile } from '../platforms/platform.js';

/** Platforms allow longer file names than an attachment may have. */
const MAX_FILE_NAME_CHARS = 200;
const MAX_ATTEMPTS = 3;
const RETRY_DELAY_MS = 500;
/** The chat's later updates wait meanwhile. */
const RETRY_WINDOW_MS = 15_000;

export interface DownloadedMedia {
  uploads: Upload[];
  /** For the sender: one sentence for each item that the agent does not receive. */
  notices: string[];
}

type DownloadResult = Pick<Upload, 'data' | 'mediaType'> | { skipReason: string };

const UNREADABLE = { skipReason: 'it takes only images, PDFs and text' };

export async function downloadMedia(
  account: Account,
  message: ChatMessage,
  { limits: { attachments: limits }, transcription }: Config,
): Promise<DownloadedMedia> {
  const { files = [], unsupportedContent } = message;
  const uploads: Upload[] = [];
  const notices = unsupportedContent ? [`The agent cannot take ${unsupportedContent}.`] : [];
  if (files.length > MAX_FILES) notices.push(`The agent takes only the first ${MAX_FILES} files of a message.`);

  let remainingBytes = limits.messageBytes;
  for (const file of files.slice(0, MAX_FILES)) {
    if (file.isVoice && !transcription) {
      notices.push('The agent cannot take a voice message.');
      continue;
    }
    const name = file.name && truncateText(file.name, MAX_FILE_NAME_CHARS);
    const result = await tryDownloadFile(account, file, Math.min(limits.fileBytes, remainingBytes));
    if ('skipReason' in result) {
      notices.push(
        `The agent did not get ${file.isVoice ? 'the voice note' : (name ?? 'the file')}: ${result.skipReason}.`,
      );
    } else {
      uploads.push({ name, ...result });
      remainingBytes -= result.data.length;
    }
  }
  return { uploads, notices };
}

async function tryDownloadFile(account: Account, file: RemoteFile, maxBytes: number): Promise<DownloadResult> {
  const tooLarge = {
    skipReason: `it is larger than the ${maxBytes.toLocaleString('en')} bytes that there is room for`,
  };
  const mayBeReadable = isGenericMediaType(file.mediaType) || isReadableMediaType(normalizeMediaType(file.mediaType));
  if (!file.isVoice && !mayBeReadable) return UNREADABLE;
  if ((file.size ?? 0) > maxBytes) return tooLarge;

  const data = await account.tryCallPlatform('download a file', () => downloadWithRetries(account, file, maxBytes));
  if (!data) return { skipReason: 'it could not be downloaded' };
  if (data.length === 0) return { skipReason: 'it is empty' };
  if (data.length > maxBytes) return tooLarge;
  const mediaType = await detectMediaType(data, file.mediaType);
  if (file.isVoice) return { data, mediaType: toAudioMediaType(mediaType) };
  return isReadableMediaType(mediaType) ? { data, mediaType } : UNREADABLE;
}

async function downloadWithRetries(account: Account, { reference }: RemoteFile, maxBytes: number): Promise<Buffer> {
  const retryDeadline = Date.now() + RETRY_WINDOW_MS;
  for (let attempt = 1; ; attempt++) {
    try {
      return await account.callPlatform(
        async (platform) =>
          platform.downloadFile?.(reference) ?? downloadFile(await platform.resolveFileLocation!(reference), maxBytes),
      );
    } catch (error) {
      const { isPermanent, retryAfterMs = attempt * RETRY_DELAY_MS } = error as DeliveryError;
      if (isPermanent || attempt === MAX_ATTEMPTS || Date.now() + retryAfterMs > retryDeadline) throw error;
      await sleep(retryAfterMs);
    }
  }
}

/** Only audio is transcribed, and a voice note's container may be labelled as video or not at all. */
function toAudioMediaType(mediaType: string): string {
  if (isAudio({ mediaType })) return mediaType;
  return mediaType.startsWith('video/') ? mediaType.replace('video/', 'audio/') : 'audio/ogg';
}

/** Stops reading after the chunk that exceeds `maxBytes`, whatever size the platform declared. */
async function downloadFile({ url, headers }: FileLocation, maxBytes: number): Promise<Buffer> {
  const response = await fetchWithProxy(url, {
    headers,
    redirect: 'manual',
    signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS),
  });
  if (!response.ok) {
    await response.body?.cancel();
    throw new DeliveryError(`The file's server returned HTTP ${response.status}.`);
  }
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    byteCount += chunk.length;
    if (byteCount > maxBytes) break;
  }
  return Buffer.concat(chunks);
}
