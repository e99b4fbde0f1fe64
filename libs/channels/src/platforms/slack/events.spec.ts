import { translateUpdate } from './events.js';

const BOT_USER_ID = 'UBOT';

test.each([
  ['outside a thread', { ts: '1.1' }, undefined],
  ['that has replies', { ts: '1.1', thread_ts: '1.1' }, undefined],
  ['in a thread', { ts: '1.2', thread_ts: '1.1' }, '1.1'],
])('a button press on an approval request %s gets the address of that request', (_, message, thread) => {
  const actions = [{ action_id: 'steerq-Approve', action_ts: '2.1', value: '/approve 5' }];
  const payload = { type: 'block_actions', user: { id: 'U1' }, channel: { id: 'D1' }, message, actions };
  expect(translateUpdate(payload, BOT_USER_ID)).toEqual({
    type: 'message',
    id: 'press-2.1',
    chat: 'D1',
    thread,
    sender: { id: 'U1' },
    text: '/approve 5',
    audience: 'bot',
  });
});

test('a deleted message that has replies is withdrawn, not edited', () => {
  const root = { ts: '1.1', thread_ts: '1.1' };
  const event = {
    type: 'message',
    subtype: 'message_changed',
    channel: 'C1',
    ts: '2.1',
    message: { ...root, subtype: 'tombstone', user: 'USLACKBOT', text: 'This message was deleted.' },
    previous_message: { ...root, user: 'U1', text: 'A' },
  };
  expect(translateUpdate({ type: 'event_callback', event }, BOT_USER_ID)).toEqual({
    type: 'delete',
    id: '1.1',
    chat: 'C1',
    thread: '1.1',
  });
});

const FILE = { name: 'a.mp4', mimetype: 'video/mp4', url_private: 'https://files.example/a' };
const createRichText = (...elements: object[]) => ({
  type: 'rich_text',
  elements: [{ type: 'rich_text_section', elements }],
});

function translateMessage(fields: object) {
  const event = { type: 'message', channel: 'C1', user: 'U1', ts: '100.5', text: '', ...fields };
  return translateUpdate({ type: 'event_callback', event }, BOT_USER_ID);
}

test.each<[string, object, object]>([
  [
    'a text',
    { text: 'A', blocks: [createRichText({ type: 'text', text: 'A' })] },
    { text: 'A', isGroup: true, sentAt: 100_500, isFromBot: false },
  ],
  [
    'a forward',
    {
      attachments: [
        { is_share: true, author_id: 'U2', author_name: 'Ben', ts: '50.0', text: '<@UBOT> a &amp; b', files: [FILE] },
      ],
    },
    {
      text: '',
      files: [],
      audience: 'group',
      unsupportedContent: undefined,
      forwards: [
        { sender: { id: 'U2', name: 'Ben' }, sentAt: 50_000, text: '@UBOT a & b', files: [{ name: 'a.mp4' }] },
      ],
    },
  ],
  [
    'a pasted table',
    {
      text: 'Sum',
      attachments: [
        {
          fallback: '[no preview available]',
          blocks: [
            {
              type: 'table',
              rows: [[{ type: 'raw_text', text: '<1>' }, null, createRichText({ type: 'text', text: '2' })]],
            },
          ],
        },
      ],
    },
    { text: 'Sum\n| <1> |  | 2 |', descriptions: [] },
  ],
  [
    'a text that is only in blocks',
    {
      blocks: [
        createRichText(
          { type: 'user', user_id: 'UBOT' },
          { type: 'text', text: ' see ' },
          { type: 'link', url: 'https://a.example', text: 'this' },
        ),
      ],
    },
    { text: 'see this (https://a.example)', audience: 'bot' },
  ],
  [
    "another bot's blocks",
    {
      subtype: 'bot_message',
      user: undefined,
      bot_id: 'B2',
      username: 'CI',
      text: 'Summary',
      blocks: [{ type: 'section', text: { type: 'mrkdwn', text: 'Failed' } }],
    },
    { isFromBot: true, sender: { id: 'B2', name: 'CI' }, text: 'Failed' },
  ],
  [
    "a link's preview",
    { text: 'A', attachments: [{ title: 'Page', text: 'About' }] },
    { text: 'A', descriptions: ['An attachment: Page, About'] },
  ],
  [
    'an audio clip',
    { subtype: 'file_share', files: [{ ...FILE, subtype: 'slack_audio' }] },
    { files: [{ mediaType: 'audio/mp4', isVoice: true }] },
  ],
  [
    'an external file',
    { files: [{ ...FILE, is_external: true }] },
    { files: [], unsupportedContent: 'a file that is stored outside Slack' },
  ],
  ['an unknown block', { blocks: [{ type: 'hologram' }] }, { unsupportedContent: 'this kind of content' }],
  ['an unknown subtype', { subtype: 'hologram' }, { unsupportedContent: 'this kind of content' }],
  ['a text near the limit', { text: 'a'.repeat(3990) }, { mayContinue: true }],
])('translates %s', (_, fields, expected) => {
  expect(translateMessage(fields)).toMatchObject(expected);
});

test.each([
  { subtype: 'channel_join' },
  { subtype: 'pinned_item' },
  { subtype: 'hologram', hidden: true },
  { user: BOT_USER_ID, bot_id: 'B1' },
])('ignores %j', (fields) => {
  expect(translateMessage({ text: 'A', ...fields })).toBeUndefined();
});
