import type { Update } from 'grammy/types';
import { translateUpdate } from './updates.js';

const BOT = { id: '9', name: 'example_bot' };
const GROUP = { id: -1001, type: 'supergroup', title: 'Team' };
const CHANNEL = { id: -1002, type: 'channel', title: 'News' };
const ANN = { id: 1, is_bot: false, first_name: 'Ann' };
const BEN = { id: 2, is_bot: false, first_name: 'Ben' };
const ORIGIN = { type: 'user', date: 50, sender_user: BEN };
const REPLIED = { message_id: 4, date: 50, chat: GROUP, from: BEN };
const BY_BEN = { sender: { id: '2', name: 'Ben' }, sentAt: 50_000 };
const LOCATION = { latitude: 52.52, longitude: 13.4 };

const translateMessage = (fields: object) =>
  translateUpdate(
    { update_id: 1, message: { message_id: 5, date: 100, chat: GROUP, from: ANN, ...fields } } as Update,
    BOT,
  );

test.each<[string, object, object]>([
  [
    'a mention',
    { text: '@example_bot hi' },
    { text: 'hi', audience: 'bot', isGroup: true, sentAt: 100_000, isFromBot: false },
  ],
  [
    'a reply',
    { text: 'Right?', reply_to_message: { ...REPLIED, caption: 'Total', photo: [{ file_id: 'p' }] } },
    { files: [], replyTo: { id: '4', ...BY_BEN, text: 'Total', files: [{ reference: 'p' }] } },
  ],
  [
    'a reply to a video',
    { text: 'A', reply_to_message: { ...REPLIED, video: {} } },
    { unsupportedContent: undefined, replyTo: { text: '[Not shown: a video]' } },
  ],
  [
    'a quote',
    { text: 'A', reply_to_message: { ...REPLIED, text: 'One two' }, quote: { text: 'two' } },
    { replyTo: { text: 'two' } },
  ],
  [
    'a reply to another chat',
    { text: 'A', external_reply: { origin: ORIGIN }, quote: { text: 'B' } },
    { replyTo: { ...BY_BEN, text: 'B' } },
  ],
  [
    "a topic's message",
    { text: 'A', reply_to_message: { ...REPLIED, forum_topic_created: {} } },
    { replyTo: undefined },
  ],
  [
    'a forward',
    { forward_origin: ORIGIN, caption: '@example_bot /stop', document: { file_id: 'd' } },
    {
      text: '',
      files: [],
      audience: 'group',
      forwards: [{ ...BY_BEN, text: '@example_bot /stop', files: [{ reference: 'd' }] }],
    },
  ],
  [
    'an anonymous admin',
    { text: 'A', from: { ...BEN, is_bot: true }, sender_chat: GROUP },
    { sender: { id: '-1001', name: 'Team' }, isFromBot: false },
  ],
  [
    "a channel's automatic forward",
    {
      text: 'A',
      sender_chat: CHANNEL,
      is_automatic_forward: true,
      forward_origin: { type: 'channel', date: 50, chat: CHANNEL },
    },
    { isFromBot: true, forwards: [{ sender: { name: 'News' }, text: 'A' }] },
  ],
  ['another bot', { text: 'A', from: { ...BEN, is_bot: true } }, { isFromBot: true }],
  ['a voice note', { voice: { file_id: 'v' } }, { files: [{ mediaType: 'audio/ogg', isVoice: true }] }],
  [
    'a venue',
    { venue: { title: 'Depot', address: 'Main St', location: LOCATION }, location: LOCATION },
    { descriptions: ['A venue: Depot, Main St, 52.52, 13.4'] },
  ],
  ['a contact', { contact: { first_name: 'Cy', phone_number: '+1' } }, { descriptions: ['A contact: Cy, +1'] }],
  [
    'a poll',
    { poll: { question: 'When?', options: [{ text: 'Now' }, { text: 'Later' }] } },
    { descriptions: ['A poll: When? (Now / Later)'] },
  ],
  [
    'a checklist',
    { checklist: { title: 'Trip', tasks: [{ text: 'Pack', completion_date: 1 }, { text: 'Go' }] } },
    { descriptions: ['A checklist: Trip, Pack (done), Go (open)'] },
  ],
  ['an animation', { animation: {}, document: { file_id: 'd' } }, { files: [], unsupportedContent: 'an animation' }],
  ['unknown content', { hologram: {}, caption: 'Look' }, { text: 'Look', unsupportedContent: 'this kind of content' }],
  ['a text at the limit', { text: 'a'.repeat(4096) }, { mayContinue: true, isCutMidText: true }],
  ['a text near the limit', { text: 'a'.repeat(4000) }, { mayContinue: true, isCutMidText: false }],
  [
    'a rich message',
    {
      rich_message: {
        blocks: [
          {
            type: 'paragraph',
            text: [
              { type: 'mention', text: '@example_bot' },
              ' see ',
              { type: 'url', text: 'this', url: 'https://a.example' },
            ],
          },
          { type: 'list', items: [{ label: '1.', blocks: [{ type: 'paragraph', text: 'One' }] }] },
          { type: 'table', cells: [[{ text: 'A' }, {}]] },
          { type: 'photo', photo: [{ file_id: 'p' }], caption: { text: 'Chart' } },
          { type: 'video', video: {} },
        ],
      },
    },
    {
      audience: 'bot',
      text: 'see this (https://a.example)\n1. One\n| A |  |\nChart',
      files: [{ reference: 'p' }],
      unsupportedContent: 'a video',
    },
  ],
])('translates %s', (_, fields, expected) => {
  expect(translateMessage(fields)).toMatchObject(expected);
});

test.each([{ new_chat_members: [BEN] }, { pinned_message: REPLIED }, { text: 'A', from: { id: 9, is_bot: true } }])(
  'ignores %j',
  (fields) => {
    expect(translateMessage(fields)).toBeUndefined();
  },
);
