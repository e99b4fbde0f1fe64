// Translates Chat SDK's events into updates.
import type { Adapter, Attachment, Author, Message } from 'chat';
import type { ChatAddress, ChatMessage, QuotedMessage, RemoteFile, Update } from '../platform.js';
import { stripLeadingMention } from '../platform.utils.js';
import { createDigest, shortenMessageId } from './id-map.js';
import { getProfile } from './profiles.js';

const MAX_SENDER_CHARS = 256;

export type AdapterEvent = { threadId: string; id: string } & (
  | { type: 'message' | 'edit'; message: Message }
  | { type: 'delete' }
  /** A pressed button or a slash command. */
  | { type: 'command'; text: string; author: Author }
);

/** Returns undefined for the bot's own messages and the platform's. */
export function translateEvent(event: AdapterEvent, address: ChatAddress, adapter: Adapter): Update | undefined {
  const id = shortenMessageId(event.id);
  if (event.type === 'delete') return { type: 'delete', id, ...address };
  const author = event.type === 'command' ? event.author : event.message.author;
  if (author.isMe || author.isSystem) return undefined;
  const isGroup = !adapter.isDM?.(event.threadId);
  const envelope = { id, ...address, sender: getSender(author), isGroup, isFromBot: author.isBot === true };
  if (event.type === 'command') return { type: 'message', ...envelope, text: event.text, audience: 'bot' };

  const { text, attachments, replyTo, isMention, raw } = event.message;
  const mentionPattern = new RegExp(String.raw`@${RegExp.escape(adapter.userName)}(?![\w-])`, 'i');
  const isForBot = !isGroup || (isMention ?? mentionPattern.test(text)) || replyTo?.author.isMe;
  const hasUnreadableFile = attachments.some((file) => file.fetchData && !adapter.rehydrateAttachment);
  const message: ChatMessage = {
    ...envelope,
    text: stripLeadingMention(mentionPattern, text),
    sentAt: getSentAt(event.message),
    audience: isForBot ? 'bot' : address.thread === undefined ? 'group' : 'thread',
    replyTo: replyTo && translateQuote(replyTo, adapter),
    files: getFiles(attachments, adapter),
    descriptions: attachments.filter(({ fetchData }) => !fetchData).map(describeAttachment),
    unsupportedContent: hasUnreadableFile ? 'a file on this platform' : undefined,
  };
  return { type: event.type, ...(getProfile(adapter.name).refineMessage?.(message, raw) ?? message) };
}

const getSender = ({ userId, fullName, userName }: Author): ChatMessage['sender'] => ({
  id: userId.length > MAX_SENDER_CHARS ? createDigest(userId) : userId,
  name: (fullName || userName)?.slice(0, MAX_SENDER_CHARS),
});

const getSentAt = ({ metadata }: Message): number | undefined => metadata.dateSent.getTime() || undefined;

const translateQuote = (message: Message, adapter: Adapter): QuotedMessage => ({
  id: shortenMessageId(message.id),
  sender: getSender(message.author),
  text: message.text,
  sentAt: getSentAt(message),
  files: getFiles(message.attachments, adapter),
});

const describeAttachment = ({ name, mimeType, type, url }: Attachment): string =>
  `An attachment: ${[name ?? mimeType ?? type, url].filter(Boolean).join(', ')}`;

/** The leader downloads a file later, from its backlog, so the adapter must be able to restore it from JSON. */
function getFiles(attachments: Attachment[], adapter: Adapter): RemoteFile[] {
  if (!adapter.rehydrateAttachment) return [];
  return attachments
    .filter(({ fetchData }) => fetchData)
    .map(({ type, name, mimeType, size, url, fetchMetadata }) => ({
      name,
      size,
      // Teams declares a pasted image as `image/*`, so its type is detected from its bytes.
      mediaType: mimeType && !mimeType.endsWith('*') ? mimeType : 'application/octet-stream',
      reference: JSON.stringify({ type, name, mimeType, url, fetchMetadata } satisfies Attachment),
      isVoice: type === 'audio' && !name,
    }));
}
