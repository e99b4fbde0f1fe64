import { hash } from 'node:crypto';
import { normalizeMediaType, CommandRejectedError, type Attachment } from '#libs/session';
import { detectMediaType } from './detect-media-type.js';

export const MAX_FILES = 20;

/** A file as its sender provides it. */
export interface Upload {
  name?: string;
  mediaType: string;
  data: Buffer;
}

export const detectMediaTypes = (uploads: readonly (Partial<Upload> & Pick<Upload, 'data'>)[]): Promise<Upload[]> =>
  Promise.all(
    uploads.map(async ({ name, mediaType, data }) => ({
      name,
      data,
      mediaType: await detectMediaType(data, mediaType),
    })),
  );

export interface AttachmentLimits {
  fileBytes: number;
  messageBytes: number;
}

interface ValidatedUploads {
  /** The metadata, which the log stores. */
  attachments: Attachment[];
  /** The bytes by attachment id, which are stored outside the log. */
  files: Map<string, Buffer>;
}

export function validateUploads(uploads: readonly Upload[], limits: AttachmentLimits): ValidatedUploads {
  const assertWithinLimit = (subject: string, byteCount: number, limitName: keyof AttachmentLimits): void => {
    if (byteCount <= limits[limitName]) return;
    throw new CommandRejectedError(
      'too-large',
      `${subject} has ${byteCount} bytes; the limit is ${limits[limitName]} (limits.attachments.${limitName}).`,
    );
  };
  if (uploads.length > MAX_FILES)
    throw new CommandRejectedError('too-large', `A message may have at most ${MAX_FILES} files.`);
  for (const [index, { data }] of uploads.entries())
    assertWithinLimit(`attachments[${index}]`, data.length, 'fileBytes');
  const totalBytes = uploads.reduce((sum, { data }) => sum + data.length, 0);
  assertWithinLimit('The message', totalBytes, 'messageBytes');

  const files = new Map<string, Buffer>();
  const attachments = uploads.map(({ name, mediaType, data }) => {
    const id = hash('sha256', data);
    files.set(id, data);
    return { id, name, mediaType: normalizeMediaType(mediaType), size: data.length };
  });
  return { attachments, files };
}
