import { GatewayDispatchEvents, InteractionType } from '@discordjs/core';
import type {
  APIMessage,
  APIMessageSnapshotFields,
  APIUser,
  GatewayDispatchPayload,
  GatewayMessageCreateDispatchData,
} from '@discordjs/core';
import { formatForwardedContent, formatRepliedContent, mergeContent } from '../content.js';
import type { ChatMessage, QuotedMessage, Update } from '../platform.js';
import { stripLeadingMention } from '../platform.utils.js';
import { readContent } from './message-content.js';
import { isSystemMessage } from './message-types.js';

export interface BotIdentity {
  userId: string;
  /** Set if the message mentions the bot's managed role, which has the bot's name in Discord's picker. */
  mentionedRoleId?: string;
}

/** A thread is a channel of its own, so an address has no `thread`. */
export function translateUpdate({ t: event, d: data }: GatewayDispatchPayload, bot: BotIdentity): Update | undefined {
  switch (event) {
    case GatewayDispatchEvents.MessageCreate:
      if (data.author.id === bot.userId || isSystemMessage(data)) return undefined;
      return { type: 'message', ...createChatMessage(data, bot) };
    case GatewayDispatchEvents.MessageUpdate:
      // Unfurling a link updates a message too.
      if (!data.edited_timestamp || data.author.id === bot.userId || isSystemMessage(data)) return undefined;
      return { type: 'edit', ...createChatMessage(data, bot) };
    case GatewayDispatchEvents.MessageDelete:
      return { type: 'delete', id: data.id, chat: data.channel_id };
    case GatewayDispatchEvents.InteractionCreate: {
      if (data.type !== InteractionType.MessageComponent) return undefined;
      const sender = createSender(data.member?.user ?? data.user!);
      return {
        type: 'message',
        id: `press-${data.id}`,
        chat: data.channel.id,
        sender,
        text: data.data.custom_id,
        audience: 'bot',
      };
    }
    default:
      return undefined;
  }
}

const createSender = ({ id, global_name, username }: APIUser): ChatMessage['sender'] => ({
  id,
  name: global_name ?? username,
});

const getSentAt = ({ timestamp }: APIMessageSnapshotFields): number | undefined => Date.parse(timestamp) || undefined;

function createChatMessage(
  message: GatewayMessageCreateDispatchData,
  { userId, mentionedRoleId }: BotIdentity,
): ChatMessage {
  const { id, channel_id: chat, guild_id, author, mentions, referenced_message, message_snapshots = [] } = message;
  const isAddressedToBot =
    !guild_id ||
    mentionedRoleId !== undefined ||
    mentions.some((user) => user.id === userId) ||
    referenced_message?.author.id === userId;
  const mentionPattern = new RegExp(
    `<@(?:!?${RegExp.escape(userId)}${mentionedRoleId ? `|&${RegExp.escape(mentionedRoleId)}` : ''})>`,
  );
  const content = readContent(message);
  const forwards = message_snapshots.map(({ message }) => ({
    sentAt: getSentAt(message),
    content: readContent(message),
  }));
  return {
    id,
    chat,
    sender: createSender(author),
    sentAt: getSentAt(message),
    isGroup: guild_id !== undefined,
    isFromBot: author.bot,
    audience: isAddressedToBot ? 'bot' : 'group',
    ...content,
    text: stripLeadingMention(mentionPattern, content.text),
    unsupportedContent: mergeContent([content, ...forwards.map((forward) => forward.content)]).unsupportedContent,
    replyTo: referenced_message ? createRepliedMessage(referenced_message) : undefined,
    // Discord does not say who wrote a forwarded message.
    forwards: forwards.map(({ sentAt, content }) => ({ sentAt, ...formatForwardedContent(content) })),
  };
}

function createRepliedMessage(message: APIMessage): QuotedMessage {
  const { id, author, message_snapshots = [] } = message;
  const contents = [message, ...message_snapshots.map((snapshot) => snapshot.message)].map(readContent);
  return {
    id,
    sender: createSender(author),
    sentAt: getSentAt(message),
    ...formatRepliedContent(mergeContent(contents)),
  };
}
