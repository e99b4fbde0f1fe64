import type { Chat, Message, MessageOrigin, Update as TelegramUpdate, User } from 'grammy/types';
import {
  formatForwardedContent,
  formatRepliedContent,
  joinTexts,
  mergeContent,
  describeItem,
  type MergedContent,
} from '../content.js';
import type { BotUser, ChatAddress, ChatMessage, QuotedMessage, Update } from '../platform.js';
import { stripLeadingMention } from '../platform.utils.js';
import { isServiceMessage, readContent } from './message-fields.js';

const MAX_TEXT_LENGTH = 4096;
/** A client splits a longer text at the limit, or at a line break shortly before it. */
const MIN_SPLIT_LENGTH = 3700;

type Sender = ChatMessage['sender'];

export function translateUpdate(update: TelegramUpdate, botUser: BotUser): Update | undefined {
  const callbackQuery = update.callback_query;
  if (callbackQuery?.message && callbackQuery.data) {
    const address = getChatAddress(callbackQuery.message as Message);
    return {
      type: 'message',
      id: `press-${callbackQuery.id}`,
      ...address,
      sender: createSender(callbackQuery.from),
      text: callbackQuery.data,
      audience: 'bot',
    };
  }
  const message = update.message ?? update.edited_message;
  if (!message?.from || String(message.from.id) === botUser.id || isServiceMessage(message)) return undefined;
  return { type: update.message ? 'message' : 'edit', ...createChatMessage(message, botUser) };
}

export const findChat = ({ message, edited_message, callback_query }: TelegramUpdate): Chat | undefined =>
  (message ?? edited_message ?? callback_query?.message)?.chat;

/** Outside a forum, `message_thread_id` only marks a chain of replies. */
const getChatAddress = ({ chat, is_topic_message, message_thread_id }: Message): ChatAddress => ({
  chat: String(chat.id),
  thread: is_topic_message ? String(message_thread_id) : undefined,
});

const createSender = ({ id, first_name, last_name }: User): Sender => ({
  id: String(id),
  name: joinTexts([first_name, last_name], ' '),
});

const createChatSender = ({ id, title }: Chat, signature?: string): Sender => ({
  id: String(id),
  name: joinTexts([title, signature], ', ') || undefined,
});

/** With `sender_chat`, as for an anonymous admin, `from` is a placeholder that all such messages share. */
const findSender = ({ from, sender_chat, author_signature }: Message): Sender | undefined =>
  sender_chat ? createChatSender(sender_chat, author_signature) : from && createSender(from);

const getSentAt = ({ date }: { date: number }): number | undefined => (date ? date * 1000 : undefined);

function createChatMessage(message: Message, botUser: BotUser): ChatMessage {
  const { chat, from, sender_chat, forward_origin, is_automatic_forward } = message;
  const content = readContent(message);
  const ownContent = forward_origin ? mergeContent([]) : content;
  const mentionPattern = new RegExp(String.raw`(?<![\w/])@${RegExp.escape(botUser.name)}\b`, 'i');
  const replyTo = findRepliedMessage(message);
  const isReplyToBot = message.reply_to_message !== undefined && replyTo?.sender?.id === botUser.id;
  const isGroup = chat.type !== 'private';
  return {
    id: String(message.message_id),
    ...getChatAddress(message),
    sender: findSender(message)!,
    sentAt: getSentAt(message),
    isGroup,
    // Telegram itself copies a channel's posts to its discussion group.
    isFromBot: is_automatic_forward ?? (!sender_chat && from!.is_bot),
    audience: !isGroup || isReplyToBot || mentionPattern.test(ownContent.text) ? 'bot' : 'group',
    ...ownContent,
    text: stripLeadingMention(mentionPattern, ownContent.text),
    unsupportedContent: content.unsupportedContent,
    replyTo,
    forwards: forward_origin && [{ ...readOrigin(forward_origin), ...formatForwardedContent(content) }],
    albumId: message.media_group_id,
    ...detectSplit(message, ownContent),
  };
}

function detectSplit(
  { text = '' }: Message,
  ownContent: MergedContent,
): Pick<ChatMessage, 'mayContinue' | 'isCutMidText'> {
  if (text.length < MIN_SPLIT_LENGTH || ownContent.text === '') return {};
  // The content may end with hidden links, which the rest must not be appended to.
  return { mayContinue: true, isCutMidText: text.length >= MAX_TEXT_LENGTH && ownContent.text === text };
}

function findRepliedMessage({
  reply_to_message: replied,
  external_reply,
  reply_to_story,
  quote,
}: Message): QuotedMessage | undefined {
  // `quote` is the part that the sender selected, or the start of a message in another chat.
  const formatContent = (content: MergedContent) =>
    formatRepliedContent({ ...content, text: quote?.text ?? content.text });
  if (external_reply)
    return { ...readOrigin(external_reply.origin), ...formatContent(readContent(external_reply, {})) };
  if (reply_to_story)
    return { sender: createChatSender(reply_to_story.chat), ...formatContent(readContent({ story: reply_to_story })) };
  // In a topic, a message that is not a reply has the topic's creation as its `reply_to_message`.
  if (!replied || replied.forum_topic_created) return undefined;
  const origin = replied.forward_origin && readOrigin(replied.forward_origin);
  const forwardNote = origin ? describeItem('Forwarded from', origin.sender?.name) : {};
  return {
    id: String(replied.message_id),
    sender: findSender(replied),
    sentAt: getSentAt(replied),
    ...formatContent(mergeContent([readContent(replied), forwardNote])),
  };
}

const readOrigin = (origin: MessageOrigin): Pick<QuotedMessage, 'sender' | 'sentAt'> => ({
  sender: findOriginSender(origin),
  sentAt: getSentAt(origin),
});

function findOriginSender(origin: MessageOrigin): QuotedMessage['sender'] {
  switch (origin.type) {
    case 'user':
      return createSender(origin.sender_user);
    case 'hidden_user':
      return { name: origin.sender_user_name };
    case 'chat':
      return createChatSender(origin.sender_chat, origin.author_signature);
    case 'channel':
      return createChatSender(origin.chat, origin.author_signature);
    default:
      origin satisfies never;
      return undefined;
  }
}
