import type { AllMessageEvents } from '@slack/web-api';
import type { ChatAddress, ChatMessage, Update } from '../platform.js';
import { stripLeadingMention } from '../platform.utils.js';
import { decodeSlackText } from './formatter.js';
import { parseTimestamp, readMessage, type SlackContent } from './message-content.js';

interface SlackMessage extends SlackContent {
  ts: string;
  subtype?: string;
  hidden?: boolean;
  thread_ts?: string;
  parent_user_id?: string;
  user?: string;
  bot_id?: string;
  bot_profile?: { name?: string };
  username?: string;
}

export interface SlackEvent extends SlackMessage {
  type: string;
  channel: string;
  message?: SlackMessage;
  previous_message?: SlackMessage;
}

/** The payload is the same over the Events API and Socket Mode. */
export interface SlackPayload {
  type: string;
  challenge?: string;
  event?: SlackEvent;
  user?: { id: string };
  channel?: { id: string };
  message?: SlackMessage;
  actions?: { action_id: string; action_ts: string; value?: string }[];
}

export const BUTTON_PREFIX = 'steerq-';
/** Slack splits a text of over 4,000 characters into several messages. */
const SPLIT_LENGTH = { min: 3700, max: 4000 };

/** A subtype that a newer SDK adds fails the type check. One that is not listed is read, unless it is hidden. */
const IS_CONTENT_BY_SUBTYPE: Record<string, boolean> = {
  file_share: true,
  thread_broadcast: true,
  me_message: true,
  bot_message: true,
  message_changed: false,
  message_deleted: false,
  message_replied: false,
  ekm_access_denied: false,
  channel_archive: false,
  channel_unarchive: false,
  channel_join: false,
  channel_leave: false,
  channel_name: false,
  channel_posting_permissions: false,
  channel_purpose: false,
  channel_topic: false,
} satisfies Record<NonNullable<AllMessageEvents['subtype']>, boolean>;
/** System messages that the SDK has no types for. */
const SYSTEM_SUBTYPE_PATTERN =
  /^(channel_|group_|assistant_app_thread$|(un)?pinned_item$|reminder_add$|bot_(add|remove|enable|disable)$|huddle_thread$|sh_room_|tombstone$|joiner_notification|app_conversation_|tabbed_canvas_)/;

export function translateUpdate(
  { event, actions, user, channel, message }: SlackPayload,
  botUserId: string,
): Update | undefined {
  const buttonAction = actions?.find(({ action_id }) => action_id.startsWith(BUTTON_PREFIX));
  if (buttonAction?.value && user && channel) {
    // An approval request that has replies is the root of a thread, but was posted outside it.
    const address = { chat: channel.id, thread: message?.thread_ts === message?.ts ? undefined : message?.thread_ts };
    return {
      type: 'message',
      id: `press-${buttonAction.action_ts}`,
      ...address,
      sender: { id: user.id },
      text: buttonAction.value,
      audience: 'bot',
    };
  }
  return event?.type === 'message' || event?.type === 'app_mention' ? translateEvent(event, botUserId) : undefined;
}

function translateEvent(event: SlackEvent, botUserId: string): Update | undefined {
  const { subtype, channel, message: current, previous_message: previous } = event;
  const hasOtherSender = (message?: SlackMessage): message is SlackMessage =>
    (message?.user ?? message?.bot_id ?? botUserId) !== botUserId;

  // A deleted message that has replies is changed into a tombstone.
  if ((subtype === 'message_deleted' || current?.subtype === 'tombstone') && hasOtherSender(previous)) {
    return { type: 'delete', id: previous.ts, ...getChatAddress(channel, previous) };
  }
  // Unfurling a link and replying in a thread change a message too.
  if (
    subtype === 'message_changed' &&
    hasOtherSender(current) &&
    isContent(current) &&
    current.text !== previous?.text
  ) {
    return { type: 'edit', ...createChatMessage(channel, current, botUserId) };
  }
  return isContent(event) && hasOtherSender(event)
    ? { type: 'message', ...createChatMessage(channel, event, botUserId) }
    : undefined;
}

const isContent = ({ subtype, hidden }: SlackMessage): boolean =>
  subtype === undefined || (IS_CONTENT_BY_SUBTYPE[subtype] ?? !(hidden || SYSTEM_SUBTYPE_PATTERN.test(subtype)));

const isDirectMessage = (channel: string): boolean => channel.startsWith('D');

/** In a channel, a message outside any thread starts its own. A direct message stays outside, even once it has replies. */
function getChatAddress(channel: string, { ts, thread_ts: thread = ts }: SlackMessage): ChatAddress {
  return { chat: channel, thread: isDirectMessage(channel) && thread === ts ? undefined : thread };
}

function createChatMessage(channel: string, message: SlackMessage, botUserId: string): ChatMessage {
  const { ts, thread_ts, parent_user_id, user, bot_id, bot_profile, username } = message;
  const { markup, ...content } = readMessage(message);
  const mentionPattern = new RegExp(String.raw`<@${RegExp.escape(botUserId)}(\|[^<>]*)?>`);
  const isAddressedToBot = isDirectMessage(channel) || mentionPattern.test(markup) || parent_user_id === botUserId;
  const { length } = decodeSlackText(markup);
  return {
    id: ts,
    ...getChatAddress(channel, message),
    sender: bot_id ? { id: user ?? bot_id, name: bot_profile?.name ?? username } : { id: user! },
    sentAt: parseTimestamp(ts),
    isGroup: !isDirectMessage(channel),
    isFromBot: Boolean(bot_id) || user === 'USLACKBOT',
    audience: isAddressedToBot ? 'bot' : thread_ts ? 'thread' : 'group',
    ...content,
    text: decodeSlackText(stripLeadingMention(mentionPattern, markup)),
    mayContinue: (length >= SPLIT_LENGTH.min && length <= SPLIT_LENGTH.max) || undefined,
  };
}
