// A message with audio, and the text that its transcript gives it.
import type { Queueing } from '../events.js';
import type { Attachment } from '../messages/attachment.js';

/** A message requires a text, and a file may have no caption. */
export const PLACEHOLDER_TEXT = '(no text)';

type Speech = Pick<Queueing, 'hasSpeech' | 'transcript'>;

export const isAudio = ({ mediaType }: Pick<Attachment, 'mediaType'>): boolean => mediaType.startsWith('audio/');

export const awaitsTranscript = ({ hasSpeech, transcript }: Speech): boolean =>
  hasSpeech === true && transcript === undefined;

/** The log keeps the two apart, so that an edit replaces only the caption and no rule parses a transcript. */
export function appendTranscript(caption: string, transcript?: string): string {
  if (transcript === undefined) return caption;
  return caption === PLACEHOLDER_TEXT ? transcript : `${caption}\n\n${transcript}`;
}

/** The value of `voiceNote` in a message's header. */
export function describeSpeech(caption: string, { hasSpeech, transcript }: Speech): string | undefined {
  if (!hasSpeech) return undefined;
  if (transcript === undefined) return 'A voice note came with this message, but it was not transcribed.';
  const subject = caption === PLACEHOLDER_TEXT ? 'The text' : 'The last paragraph';
  return `${subject} was transcribed from a voice note, and may have errors.`;
}
