// A platform may send one user action as several messages: an album's pictures, or the pieces of a long text.
import { parseChatCommand } from '#libs/session';
import type { ChatMessage, Update } from '../platforms/platform.js';
import type { BacklogEntry } from './backlog.repository.js';

/** How long after one part the next may still arrive. */
export const PART_WINDOW_MS = 1000;
/** Their text stays below a message's limit. */
const MAX_PARTS = 40;

type MessageUpdate = Update & ChatMessage;
type PartEntry = BacklogEntry & { update: MessageUpdate };

export interface UserAction {
  entries: BacklogEntry[];
  update: Update;
  /** A further part may follow the last of `entries`. */
  isOpen: boolean;
}

export const mayHaveMoreParts = (update: Update): boolean =>
  update.type === 'message' && (update.albumId !== undefined || update.mayContinue === true);

/** The action that a backlog's first entry starts, which must be one that may have more parts. */
export function findFirstAction([first, ...others]: BacklogEntry[]): UserAction {
  const parts = [first as PartEntry];
  const { sender, albumId } = parts[0]!.update;
  let isOpen = true;
  for (const entry of others.filter((other): other is PartEntry => other.update.type === 'message')) {
    const { update } = entry;
    if (update.sender.id !== sender.id || (albumId !== undefined && update.albumId !== albumId)) continue;
    const isPart = albumId !== undefined || isContinuation(parts.at(-1)!.update, update);
    if (isPart) parts.push(entry);
    isOpen = isPart && mayHaveMoreParts(update) && parts.length < MAX_PARTS;
    if (!isOpen) break;
  }
  return { entries: parts, update: mergeParts(parts.map(({ update }) => update)), isOpen };
}

/** It uses the platform's times, which have whole seconds, because an outage delivers unrelated messages together. */
function isContinuation(previous: ChatMessage, { text, files, sentAt = Infinity }: ChatMessage): boolean {
  if (text === '' || files?.length || sentAt - (previous.sentAt ?? 0) > 2 * PART_WINDOW_MS) return false;
  return previous.isCutMidText === true || !parseChatCommand(text);
}

function mergeParts(unorderedParts: MessageUpdate[]): MessageUpdate {
  const parts = unorderedParts.toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const [first] = parts as [MessageUpdate];
  const texts = parts.filter(({ text }) => text !== '');
  const forwards = parts.flatMap((part) => part.forwards ?? []);
  return {
    ...first,
    albumId: undefined,
    mayContinue: undefined,
    isJoined: texts.length > 1 || undefined,
    text: texts.map(({ text }, index) => (index === 0 || texts[index - 1]!.isCutMidText ? text : `\n${text}`)).join(''),
    audience: parts.some(({ audience }) => audience === 'bot') ? 'bot' : first.audience,
    replyTo: parts.find(({ replyTo }) => replyTo)?.replyTo,
    forwards,
    descriptions: parts.flatMap(({ descriptions = [] }) => descriptions),
    files: parts.flatMap(({ files = [] }) => files),
    unsupportedContent: parts.find(({ unsupportedContent }) => unsupportedContent)?.unsupportedContent,
  };
}
