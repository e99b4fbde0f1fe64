// The text, files and quotes that a chat message gives its session.
import { MAX_QUOTE_CHARS, MAX_TEXT_CHARS, truncateText, type ChatContext, type Quote } from '#libs/session';
import type { ChatMessage, QuotedMessage, RemoteFile, Update } from '../platforms/platform.js';

const MAX_LINE_CHARS = 2000;
const MAX_ITEMS = 10;
const MAX_NAME_CHARS = 200;

const joinLines = (lines: string[]): string => lines.filter((line) => line.trim() !== '').join('\n');

const limitText = (text: string, maxChars: number): string => truncateText(text.toWellFormed(), maxChars);

const describeFiles = (files: RemoteFile[] = []): string[] =>
  files.map(({ name, mediaType, isVoice }) => (isVoice ? '[A voice note]' : `[A file: ${name ?? mediaType}]`));

const getOwnText = ({ text, descriptions = [] }: ChatMessage): string =>
  joinLines([text, ...descriptions.map((description) => `[${description}]`)]);

function createQuote({ id, sender, text, sentAt, files }: QuotedMessage, maxChars = MAX_QUOTE_CHARS): Quote {
  const author = sender && { id: sender.id, name: sender.name && limitText(sender.name, MAX_NAME_CHARS) };
  return { id, sender: author, sentAt, text: limitText(joinLines([text, ...describeFiles(files)]), maxChars) };
}

/** A quoted voice note is left out, because its transcript would become the sender's own text. */
export function getMessageFiles(update: Update): RemoteFile[] {
  if (update.type !== 'message') return [];
  const { files = [], forwards = [], replyTo } = update;
  const bareForward = findBareForward(update);
  const quotedFiles = [...forwards, replyTo].flatMap(
    (quoted) => quoted?.files?.filter(({ isVoice }) => !isVoice || quoted === bareForward) ?? [],
  );
  return [...files, ...quotedFiles];
}

/** A single forward without a comment is the message's own text. */
const findBareForward = (message: ChatMessage): QuotedMessage | undefined =>
  message.forwards?.length === 1 && getOwnText(message) === '' ? message.forwards[0] : undefined;

/** It is empty for a message that has only files or quotes. */
export const getMessageText = (message: ChatMessage): string =>
  limitText(findBareForward(message)?.text ?? message.text, MAX_TEXT_CHARS - 1);

export function createChatContext(message: ChatMessage): ChatContext {
  const { id, sentAt, isGroup, isJoined, replyTo, forwards = [], descriptions = [] } = message;
  const bareForward = findBareForward(message);
  const quotedForwards = bareForward ? [] : forwards.slice(0, MAX_ITEMS).map((forward) => createQuote(forward));
  return {
    platformId: id,
    inGroup: isGroup || undefined,
    isJoined,
    descriptions:
      descriptions.length > 0
        ? descriptions.slice(0, MAX_ITEMS).map((text) => limitText(text, MAX_QUOTE_CHARS))
        : undefined,
    sentAt,
    replyTo: replyTo && createQuote(replyTo),
    forwardedFrom: bareForward && { ...createQuote(bareForward).sender, sentAt: bareForward.sentAt },
    forwards: quotedForwards.length > 0 ? quotedForwards : undefined,
  };
}

/** A message that was not for the bot, as a later one quotes it. */
export function createLine(message: ChatMessage): Quote {
  const { forwards = [], unsupportedContent } = message;
  const text = joinLines([
    getOwnText(message),
    ...forwards.map((forward) => `[Forwarded: ${createQuote(forward).text}]`),
    unsupportedContent ? `[${unsupportedContent}]` : '',
  ]);
  return createQuote({ ...message, text }, MAX_LINE_CHARS);
}
