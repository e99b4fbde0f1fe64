// Decides every field of Telegram's `Message`. A field that a newer SDK adds fails the type check.
import type { Checklist, Location, Message } from 'grammy/types';
import {
  describeItem,
  describePoll,
  joinTexts,
  mergeContent,
  UNKNOWN_CONTENT,
  type Content,
  type MergedContent,
} from '../content.js';
import { readDocument, readPhoto, readVoice } from './files.js';
import { readRichBlocks } from './rich-message.js';

/** A message with one of these is Telegram's own report of an event, and is ignored. */
const SERVICE_FIELDS = [
  'checklist_tasks_done',
  'checklist_tasks_added',
  'community_chat_added',
  'community_chat_joined',
  'community_chat_removed',
  'suggested_post_approved',
  'suggested_post_approval_failed',
  'suggested_post_declined',
  'suggested_post_paid',
  'suggested_post_refunded',
  'ton_wallet_transfer',
  'chat_owner_left',
  'chat_owner_changed',
  'new_chat_members',
  'left_chat_member',
  'new_chat_title',
  'new_chat_photo',
  'delete_chat_photo',
  'group_chat_created',
  'supergroup_chat_created',
  'channel_chat_created',
  'managed_bot_created',
  'poll_option_added',
  'poll_option_deleted',
  'message_auto_delete_timer_changed',
  'migrate_to_chat_id',
  'migrate_from_chat_id',
  'pinned_message',
  'successful_payment',
  'refunded_payment',
  'users_shared',
  'chat_shared',
  'connected_website',
  'write_access_allowed',
  'proximity_alert_triggered',
  'boost_added',
  'chat_background_set',
  'forum_topic_created',
  'forum_topic_edited',
  'forum_topic_closed',
  'forum_topic_reopened',
  'general_forum_topic_hidden',
  'general_forum_topic_unhidden',
  'giveaway_created',
  'giveaway_completed',
  'gift',
  'gift_upgrade_sent',
  'unique_gift',
  'paid_message_price_changed',
  'paid_messages_waived',
  'direct_message_price_changed',
  'video_chat_scheduled',
  'video_chat_started',
  'video_chat_ended',
  'video_chat_participants_invited',
  'web_app_data',
] as const satisfies (keyof Message)[];

/** These accompany content, and are not content themselves. */
type MetadataField = keyof Message.MediaMessage | 'entities' | 'suggested_post_info';
type ContentField = Exclude<keyof Message, MetadataField | (typeof SERVICE_FIELDS)[number]>;
type ContentValues = { [Field in ContentField]-?: NonNullable<Message[Field]> };

const formatLocation = ({ latitude, longitude }: Location): string => `${latitude}, ${longitude}`;

const formatTasks = ({ tasks }: Checklist): string[] =>
  tasks.map(({ text, completion_date }) => `${text} (${completion_date ? 'done' : 'open'})`);

/** The first match applies: an animation also has `document`, a venue `location`, and a live photo `photo`. */
const CONTENT_READERS: { [Field in ContentField]: (value: ContentValues[Field]) => Content } = {
  text: (text) => ({ text }),
  rich_message: ({ blocks }) => readRichBlocks(blocks),
  animation: () => ({ unsupportedContent: 'an animation' }),
  photo: readPhoto,
  document: readDocument,
  voice: readVoice,
  venue: ({ title, address, location }) => describeItem('A venue', title, address, formatLocation(location)),
  location: (location) =>
    describeItem(location.live_period ? 'A live location' : 'A location', formatLocation(location)),
  contact: ({ first_name, last_name, phone_number }) =>
    describeItem('A contact', joinTexts([first_name, last_name], ' '), phone_number),
  poll: ({ question, options }) =>
    describePoll(
      question,
      options.map(({ text }) => text),
    ),
  checklist: (checklist) => describeItem('A checklist', checklist.title, ...formatTasks(checklist)),
  sticker: ({ emoji }) => describeItem('A sticker', emoji),
  dice: ({ emoji, value }) => describeItem('A dice roll', `${emoji} ${value}`),
  game: ({ title, description }) => describeItem('A game', title, description),
  invoice: ({ title, description }) => describeItem('An invoice', title, description),
  giveaway: ({ prize_description }) => describeItem('A giveaway', prize_description),
  giveaway_winners: ({ prize_description }) => describeItem("A giveaway's winners", prize_description),
  audio: () => ({ unsupportedContent: 'audio' }),
  video: () => ({ unsupportedContent: 'a video' }),
  video_note: () => ({ unsupportedContent: 'a video' }),
  live_photo: () => ({ unsupportedContent: 'a live photo' }),
  story: () => ({ unsupportedContent: 'a story' }),
  paid_media: () => ({ unsupportedContent: 'paid media' }),
  widget: () => ({ unsupportedContent: 'a widget' }),
  passport_data: () => ({ unsupportedContent: 'Telegram Passport data' }),
};
const CONTENT_FIELDS = Object.keys(CONTENT_READERS) as ContentField[];

const readField = <Field extends ContentField>(field: Field, value: ContentValues[Field]): Content =>
  CONTENT_READERS[field](value);

export const isServiceMessage = (message: Message): boolean => SERVICE_FIELDS.some((field) => field in message);

export function readContent(message: Partial<Message>, fallback = UNKNOWN_CONTENT): MergedContent {
  const field = CONTENT_FIELDS.find((candidate) => message[candidate] !== undefined);
  const hiddenLinks = (message.entities ?? message.caption_entities ?? []).flatMap((entity) =>
    entity.type === 'text_link' ? { text: entity.url } : [],
  );
  return mergeContent([
    field ? readField(field, message[field]!) : fallback,
    { text: message.caption },
    ...hiddenLinks,
  ]);
}
