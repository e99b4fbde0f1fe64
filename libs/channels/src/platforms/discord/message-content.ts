// Decides every field of Discord's message. A field that a newer SDK adds fails the type check.
import { ComponentType, MessageFlags } from '@discordjs/core';
import type { APIEmbed, APIMessage, APIMessageComponent } from '@discordjs/core';
import {
  describeItem,
  describePoll,
  mergeContent,
  UNKNOWN_CONTENT,
  type Content,
  type MergedContent,
} from '../content.js';

/** These accompany content, belong to system messages, or are read by `createChatMessage`. */
type MetadataField =
  | 'id'
  | 'channel_id'
  | 'author'
  | 'actor'
  | 'timestamp'
  | 'edited_timestamp'
  | 'tts'
  | 'type'
  | 'flags'
  | 'mentions'
  | 'mention_everyone'
  | 'mention_roles'
  | 'mention_channels'
  | 'reactions'
  | 'nonce'
  | 'pinned'
  | 'webhook_id'
  | 'application'
  | 'application_id'
  | 'message_reference'
  | 'referenced_message'
  | 'message_snapshots'
  | 'interaction'
  | 'interaction_metadata'
  | 'thread'
  | 'position'
  | 'role_subscription_data'
  | 'resolved'
  | 'call'
  | 'stickers';
type ContentField = Exclude<keyof APIMessage, MetadataField>;
type ContentValues = { [Field in ContentField]-?: NonNullable<APIMessage[Field]> };
type PartialMessage = Partial<APIMessage>;

const CONTENT_READERS: {
  [Field in ContentField]: (value: ContentValues[Field], message: PartialMessage) => Content[];
} = {
  content: (text) => [{ text }],
  attachments: (attachments, { flags = 0 }) =>
    attachments.map(({ filename, content_type = '', size, url }) => {
      const isVoice = (flags & MessageFlags.IsVoiceMessage) !== 0 || undefined;
      return { files: [{ name: filename, mediaType: content_type, size, reference: url, isVoice }] };
    }),
  components: (components) => components.flatMap(readComponent),
  embeds: (embeds) => embeds.map(describeEmbed),
  sticker_items: (stickers) => stickers.map(({ name }) => describeItem('A sticker', name)),
  poll: ({ question, answers }) => [
    describePoll(
      question.text,
      answers.map(({ poll_media }) => poll_media.text ?? poll_media.emoji?.name),
    ),
  ],
  activity: (_, { application }) => [describeItem('An invitation to an activity', application?.name)],
  shared_client_theme: () => [{ unsupportedContent: 'a theme' }],
};
const CONTENT_FIELDS = Object.keys(CONTENT_READERS) as ContentField[];

const readField = <Field extends ContentField>(
  field: Field,
  value: ContentValues[Field],
  message: PartialMessage,
): Content[] => CONTENT_READERS[field](value, message);

export function readContent(message: PartialMessage): MergedContent {
  const content = mergeContent(
    CONTENT_FIELDS.flatMap((field) => (message[field] ? readField(field, message[field], message) : [])),
  );
  const { text, files, descriptions, unsupportedContent } = content;
  const hasContent =
    text || unsupportedContent || files.length + descriptions.length > 0 || message.message_snapshots?.length;
  return hasContent ? content : mergeContent([UNKNOWN_CONTENT]);
}

function describeEmbed({ author, title, description, fields = [], footer, url, image }: APIEmbed): Content {
  const fieldTexts = fields.map(({ name, value }) => `${name}: ${value}`);
  return describeItem('An embed', author?.name, title, description, ...fieldTexts, footer?.text, url ?? image?.url);
}

/** Only bots send components. Controls, such as buttons and menus, are not content. */
function readComponent(component: APIMessageComponent): Content[] {
  if (component.type === ComponentType.TextDisplay) return [{ text: component.content }];
  if (component.type === ComponentType.MediaGallery) return [describeItem('A media gallery')];
  if (component.type === ComponentType.File) return [describeItem('A file', component.name)];
  return 'components' in component ? component.components.flatMap(readComponent) : [];
}
