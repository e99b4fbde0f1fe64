import type { Attachment } from './attachment.js';

const FILE_MEDIA_TYPES = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;
const TEXT_MEDIA_TYPES = /^text\/|[/+](json|xml|yaml|x-yaml|toml|x-ndjson|javascript|sql|x-sh)$/;

export const isSentAsFile = ({ mediaType }: Attachment): boolean => FILE_MEDIA_TYPES.test(mediaType);

export const isImageMediaType = (mediaType: string): boolean =>
  mediaType.startsWith('image/') && FILE_MEDIA_TYPES.test(mediaType);

/** Whether a model can take a file of this type in some form. */
export const isReadableMediaType = (mediaType: string): boolean =>
  FILE_MEDIA_TYPES.test(mediaType) || TEXT_MEDIA_TYPES.test(mediaType);

export function normalizeMediaType(mediaType: string): string {
  const essence = mediaType.split(';')[0]!.trim().toLowerCase();
  return essence === 'image/jpg' ? 'image/jpeg' : essence;
}
