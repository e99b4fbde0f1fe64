import type { GatewayDispatchPayload } from '@discordjs/core';
import { translateUpdate } from './dispatches.js';

const TIMESTAMP = '2027-01-05T18:00:00.000Z';
const ATTACHMENT = { filename: 'a.ogg', content_type: 'audio/ogg', size: 1, url: 'https://cdn.example/a' };
const MESSAGE = {
  id: '5',
  type: 0,
  channel_id: '7',
  guild_id: '8',
  author: { id: '1', username: 'ann' },
  timestamp: TIMESTAMP,
  content: '',
  mentions: [],
  attachments: [],
  embeds: [],
};

const translateMessage = (fields: object) =>
  translateUpdate({ t: 'MESSAGE_CREATE', d: { ...MESSAGE, ...fields } } as unknown as GatewayDispatchPayload, {
    userId: '9',
  });

test.each<[string, object, object]>([
  [
    'a text',
    { content: 'A' },
    { text: 'A', isGroup: true, sentAt: Date.parse(TIMESTAMP), unsupportedContent: undefined },
  ],
  [
    'a reply',
    { type: 19, content: 'A', referenced_message: { ...MESSAGE, id: '4', content: 'B', attachments: [ATTACHMENT] } },
    { files: [], replyTo: { id: '4', sender: { name: 'ann' }, text: 'B', files: [{ name: 'a.ogg' }] } },
  ],
  ['a reply to a deleted message', { type: 19, content: 'A', referenced_message: null }, { replyTo: undefined }],
  [
    'a forward',
    { message_snapshots: [{ message: { ...MESSAGE, content: '!stop', attachments: [ATTACHMENT] } }] },
    { text: '', files: [], unsupportedContent: undefined, forwards: [{ text: '!stop', files: [{ name: 'a.ogg' }] }] },
  ],
  ['a voice message', { flags: 8192, attachments: [ATTACHMENT] }, { files: [{ isVoice: true }] }],
  ['an audio file', { attachments: [ATTACHMENT] }, { files: [{ isVoice: undefined }] }],
  ['a sticker', { sticker_items: [{ name: 'Wave' }] }, { descriptions: ['A sticker: Wave'] }],
  [
    'a poll',
    { poll: { question: { text: 'When?' }, answers: [{ poll_media: { text: 'Now' } }] } },
    { descriptions: ['A poll: When? (Now)'] },
  ],
  [
    "another bot's embed",
    { author: { id: '2', bot: true }, embeds: [{ title: 'Build', fields: [{ name: 'State', value: 'failed' }] }] },
    { isFromBot: true, descriptions: ['An embed: Build, State: failed'] },
  ],
  ['components', { components: [{ type: 17, components: [{ type: 10, content: 'A' }] }] }, { text: 'A' }],
  ['an unknown type', { type: 999 }, { unsupportedContent: 'this kind of content' }],
])('translates %s', (_, fields, expected) => {
  expect(translateMessage(fields)).toMatchObject(expected);
});

test.each([{ type: 6 }, { type: 7 }, { content: 'A', author: { id: '9', bot: true } }])('ignores %j', (fields) => {
  expect(translateMessage(fields)).toBeUndefined();
});
