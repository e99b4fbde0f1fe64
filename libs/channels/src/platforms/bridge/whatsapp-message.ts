import type { ChatMessage } from '../platform.js';

interface WhatsAppMessage extends Partial<Record<'image' | 'document' | 'video', { caption?: string }>> {
  type: string;
  audio?: { voice?: boolean };
  context?: { id?: string; from?: string; forwarded?: boolean; frequently_forwarded?: boolean };
}

/** Adds replies, forwards and voice notes, and removes the adapter's placeholders, such as "[Image]". */
export function refineWhatsAppMessage(message: ChatMessage, payload: unknown): ChatMessage {
  const { type, audio, image, document, video, context } = (payload as { message: WhatsAppMessage }).message;
  const isVoice = type === 'voice' || audio?.voice === true;
  const files = message.files?.map((file) => ({ ...file, isVoice }));
  const text = files?.length ? ((image ?? document ?? video)?.caption ?? '') : message.text;
  if (context?.forwarded || context?.frequently_forwarded)
    return { ...message, text: '', files: undefined, forwards: [{ text, files }] };
  // WhatsApp names the quoted message, but does not send its text.
  const replyTo = context?.id ? { id: context.id, sender: { id: context.from }, text: '' } : undefined;
  return { ...message, text, files, replyTo };
}
