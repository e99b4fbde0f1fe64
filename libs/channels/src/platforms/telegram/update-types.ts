import type { Update } from 'grammy/types';

type UpdateType = Exclude<keyof Update, 'update_id'>;

/** The others are not a user's message in a chat of the bot, or belong to features that it does not offer. */
const IS_REQUESTED: Record<UpdateType, boolean> = {
  message: true,
  edited_message: true,
  callback_query: true,
  channel_post: false,
  edited_channel_post: false,
  business_connection: false,
  business_message: false,
  edited_business_message: false,
  deleted_business_messages: false,
  guest_message: false,
  message_reaction: false,
  message_reaction_count: false,
  inline_query: false,
  chosen_inline_result: false,
  widget_query: false,
  shared_widget_query: false,
  shipping_query: false,
  pre_checkout_query: false,
  purchased_paid_media: false,
  poll: false,
  poll_answer: false,
  my_chat_member: false,
  chat_member: false,
  chat_join_request: false,
  chat_boost: false,
  removed_chat_boost: false,
  managed_bot: false,
  subscription: false,
  stopped_message_generation: false,
};

export const UPDATE_TYPES = (Object.keys(IS_REQUESTED) as UpdateType[]).filter((type) => IS_REQUESTED[type]);
