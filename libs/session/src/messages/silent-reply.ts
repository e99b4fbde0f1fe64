/** A whole reply that is delivered to nobody. */
export const NO_REPLY = 'NO_REPLY';

export const isSilentReply = (text: string): boolean => text.trim() === NO_REPLY;

/** Whether a reply that starts with `text` may turn out to be silent. */
export const mayBecomeSilentReply = (text: string): boolean =>
  NO_REPLY.startsWith(text.trimStart()) || isSilentReply(text);
