import type { ChatMessage } from '../platform.js';
import { stripLeadingMention } from '../platform.utils.js';

interface TeamsActivity {
  recipient?: { id: string };
  entities?: {
    text?: string;
    mentioned?: { id: string; name?: string };
    quotedReply?: { messageId: string; senderId?: string | null; senderName?: string | null; preview?: string | null };
  }[];
}

/** Adds the quoted message, and strips a mention by the bot's display name, which the adapter does not know. */
export function refineTeamsMessage(message: ChatMessage, payload: unknown): ChatMessage {
  const { recipient, entities = [] } = payload as TeamsActivity;
  const mention = entities.find(({ mentioned }) => mentioned && mentioned.id === recipient?.id);
  const botName = mention?.text?.replace(/<\/?at>/g, '') ?? mention?.mentioned?.name;
  const quote = entities.find(({ quotedReply }) => quotedReply)?.quotedReply;
  return {
    ...message,
    text: botName ? stripLeadingMention(new RegExp(`@${RegExp.escape(botName)}`), message.text) : message.text,
    audience: quote && quote.senderId === recipient?.id ? 'bot' : message.audience,
    replyTo: quote && {
      id: quote.messageId,
      sender: { id: quote.senderId ?? undefined, name: quote.senderName ?? undefined },
      text: quote.preview ?? '',
    },
  };
}
