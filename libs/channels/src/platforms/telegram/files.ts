import type { Document, PhotoSize, Voice } from 'grammy/types';
import type { Content } from '../content.js';

export const readDocument = ({ file_id, file_name, file_size, mime_type }: Document): Content => ({
  files: [{ name: file_name, mediaType: mime_type ?? 'application/octet-stream', size: file_size, reference: file_id }],
});

/** The last size is the largest. */
export const readPhoto = (sizes: PhotoSize[]): Content => ({
  files: sizes
    .slice(-1)
    .map(({ file_id, file_size }) => ({ mediaType: 'image/jpeg', size: file_size, reference: file_id })),
});

export const readVoice = ({ file_id, file_size, mime_type }: Voice): Content => ({
  files: [{ mediaType: mime_type ?? 'audio/ogg', size: file_size, reference: file_id, isVoice: true }],
});
