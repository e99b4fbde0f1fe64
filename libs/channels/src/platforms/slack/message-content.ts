// Reads the text, blocks, files and attachments of a Slack message.
import type { AnyBlock, MessageAttachment } from '@slack/web-api';
import {
  describeItem,
  formatForwardedContent,
  joinTexts,
  mergeContent,
  UNKNOWN_CONTENT,
  type Content,
  type MergedContent,
} from '../content.js';
import type { QuotedMessage } from '../platform.js';
import { readBlocks } from './blocks.js';
import { decodeSlackText } from './formatter.js';

export interface SlackFile {
  id?: string;
  name?: string;
  mimetype?: string;
  subtype?: string;
  size?: number;
  user?: string;
  url_private?: string;
  is_external?: boolean;
  file_access?: string;
  /** By visibility, and then by channel id. */
  shares?: Record<string, Record<string, unknown>>;
}

/** The SDK's type lacks the fields of a shared message. */
interface SlackAttachment extends MessageAttachment {
  is_share?: boolean;
  is_msg_unfurl?: boolean;
  author_id?: string;
  files?: SlackFile[];
  message_blocks?: { message: { blocks?: AnyBlock[] } }[];
}

export interface SlackContent {
  text?: string;
  blocks?: AnyBlock[];
  files?: SlackFile[];
  attachments?: SlackAttachment[];
}

type MessageContent = Omit<MergedContent, 'text'> & { markup: string; forwards: QuotedMessage[] };

export const parseTimestamp = (ts?: string): number | undefined => Math.floor(Number(ts) * 1000) || undefined;

const isForward = ({ is_share, is_msg_unfurl }: SlackAttachment): boolean => Boolean(is_share || is_msg_unfurl);

/** `markup` is the text before `decodeSlackText`, in which a mention differs from text that looks like one. */
export function readMessage(message: SlackContent): MessageContent {
  const { attachments = [] } = message;
  const parts = [readBody(message), ...attachments.filter((attachment) => !isForward(attachment)).map(readAttachment)];
  const forwards = attachments
    .filter(isForward)
    .map((attachment) => ({ attachment, content: readForward(attachment) }));
  const { text: markup, files, descriptions } = mergeContent(parts);
  const { unsupportedContent } = mergeContent([...parts, ...forwards.map(({ content }) => content)]);
  const isEmpty = markup === '' && files.length + descriptions.length + forwards.length === 0;
  return {
    markup,
    files,
    descriptions,
    unsupportedContent: unsupportedContent ?? (isEmpty ? UNKNOWN_CONTENT.unsupportedContent : undefined),
    forwards: forwards.map(({ attachment: { author_id, author_name, ts }, content }) => ({
      sender: { id: author_id, name: author_name },
      sentAt: parseTimestamp(ts),
      ...formatForwardedContent({ ...content, text: decodeSlackText(content.text) }),
    })),
  };
}

/** `text` repeats a user's `rich_text` blocks. Beside other blocks it is only a summary for notifications. */
function readBody({ text, blocks = [], files = [] }: SlackContent): MergedContent {
  const hasOnlyRichText = blocks.every(({ type }) => type === 'rich_text');
  const blockContent = text && hasOnlyRichText ? { text } : readBlocks(blocks);
  return mergeContent([{ ...blockContent, text: blockContent.text || text }, ...files.map(readFile)]);
}

function readForward({ text, blocks, message_blocks, files, fallback }: SlackAttachment): MergedContent {
  const content = readBody({
    text,
    files,
    blocks: blocks ?? message_blocks?.flatMap(({ message }) => message.blocks ?? []),
  });
  return { ...content, text: content.text || (content.files.length > 0 ? '' : (fallback ?? '')) };
}

function readAttachment(attachment: SlackAttachment): Content {
  const {
    blocks,
    pretext,
    author_name,
    title,
    title_link,
    text,
    fields = [],
    footer,
    image_url,
    fallback,
  } = attachment;
  const blockContent = readBlocks(blocks);
  // The sender pasted it, whereas a link's preview is someone else's text.
  if (blocks?.every(({ type }) => type === 'table') && blockContent.text) return blockContent;
  const fieldTexts = fields.map((field) => `${field.title}: ${field.value}`);
  const details = joinTexts(
    [pretext, author_name, title, text, ...fieldTexts, blockContent.text, footer, title_link ?? image_url],
    ', ',
  );
  return mergeContent([
    describeItem('An attachment', decodeSlackText(details || (fallback ?? ''))),
    { ...blockContent, text: '' },
  ]);
}

function readFile({ name, mimetype = '', subtype, size, url_private, is_external }: SlackFile): Content {
  if (is_external) return { unsupportedContent: 'a file that is stored outside Slack' };
  if (!url_private) return { unsupportedContent: 'a file that the bot may not open' };
  const isVoice = subtype === 'slack_audio' || undefined;
  // Slack labels some audio clips as video.
  const mediaType = isVoice ? mimetype.replace(/^video\//, 'audio/') : mimetype;
  return { files: [{ name, mediaType, size, reference: url_private, isVoice }] };
}
