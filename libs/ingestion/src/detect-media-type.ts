import { isUtf8 } from 'node:buffer';
import { normalizeMediaType } from '#libs/session';

const UNKNOWN_MEDIA_TYPE = 'application/octet-stream';
const GENERIC_MEDIA_TYPES = /^$|\/(x-)?(octet-stream|binary|unknown|download|force-download)$/;

/** Whether a media type is missing, or says nothing about the content. */
export const isGenericMediaType = (mediaType = ''): boolean => GENERIC_MEDIA_TYPES.test(normalizeMediaType(mediaType));

/** The declared media type, or the type of `data` if that is generic. */
export async function detectMediaType(data: Buffer, declaredType?: string): Promise<string> {
  if (!isGenericMediaType(declaredType)) return normalizeMediaType(declaredType!);
  const { fileTypeFromBuffer } = await import('file-type');
  const detectedType = (await fileTypeFromBuffer(data).catch(() => undefined))?.mime;
  // A text can start like a signature, as "BMW" does like a bitmap's. Only a PDF can really be both.
  if (detectedType !== 'application/pdf' && isUtf8(data) && !data.includes(0)) return 'text/plain';
  return normalizeMediaType(detectedType ?? UNKNOWN_MEDIA_TYPE);
}
