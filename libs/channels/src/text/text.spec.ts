import * as fc from 'fast-check';
import { formatter as discord } from '../platforms/discord/formatter.js';
import { decodeSlackText, formatter as slack } from '../platforms/slack/formatter.js';
import { formatter as telegram } from '../platforms/telegram/formatter.js';
import { parseMarkdown } from './markdown.js';
import { createPlainText, type MessageFormatter } from './rich-text.js';
import { splitIntoMessages } from './split-into-messages.js';

const renderParts = <Rendered>(
  markdown: string,
  formatter: MessageFormatter<Rendered>,
  maxSize = formatter.maxSize,
) => [...splitIntoMessages(parseMarkdown(markdown), { ...formatter, maxSize })];

describe('rendering', () => {
  test.each([
    ['**bold** *it* ~~gone~~ `a<b`', '*bold* _it_ ~gone~ `a&lt;b`', '**bold** *it* ~~gone~~ `a<b`'],
    ['# Title **twice**\r\ntext', '*Title twice*\n\ntext', '**Title twice**\n\ntext'],
    ['- a\n  - b\n- c\n\n3. d\n4. e', '• a\n    • b\n• c\n\n3. d\n4. e', '• a\n    • b\n• c\n\n3. d\n4. e'],
    [
      '> one\n> **two\n> three**\n\nafter',
      '> one\n> *two*\n> *three*\n\nafter',
      '> one\n> **two**\n> **three**\n\nafter',
    ],
    [
      '[docs](https://a.example/?x=1&y=2)',
      '<https://a.example/?x=1&amp;y=2|docs>',
      '[docs](<https://a.example/?x=1&y=2>)',
    ],
    ['https://a.example/a_b snake_case', 'https://a.example/a_b snake_case', 'https://a.example/a_b snake\\_case'],
    ['<!channel> <@U1> &amp;', '&lt;!channel&gt; &lt;@U1&gt; &amp;', '\\<!channel> \\<@U1> &'],
    ['> one\nafter', '> one\n\nafter', '> one\n\nafter'],
    ['[a]() [](https://a.example)', 'a <https://a.example|https://a.example>', 'a https://a.example'],
    ['[x](tg://user?id=1)', '[x](tg://user?id=1)', '\\[x\\](tg://user?id=1)'],
    ['````js\n```\n````', '```\n`\u200b`\u200b`\u200b\n```', '```js\n`\u200b`\u200b`\u200b\n```'],
    ['|a|bb|\n|-|-|\n|**ccc**|d|', '```\na   | bb\nccc | d\n```', '```\na   | bb\nccc | d\n```'],
  ])('%j', (markdown, inSlack, inDiscord) => {
    expect([renderParts(markdown, slack), renderParts(markdown, discord)]).toEqual([[inSlack], [inDiscord]]);
  });

  test("Telegram's entities count UTF-16 units, and a mention is escaped outside code only", () => {
    expect(renderParts('😀 **@ann** a@b.example\n```py\n@cache\n```', telegram)).toEqual([
      {
        text: '😀 ＠ann a@b.example\n\n@cache',
        entities: [
          { type: 'bold', offset: 3, length: 4 },
          { type: 'pre', language: 'py', offset: 21, length: 6 },
        ],
      },
    ]);
  });

  test('a URL with an @ still links to its page on Telegram', () => {
    const url = 'https://a.example/@ann';
    const link = (offset: number) => ({ type: 'text_link', url, offset, length: url.length });
    const escapedUrl = url.replace('@', '＠');
    expect(renderParts(`(${url}). <${url}> \`${url}\` https://b.example`, telegram)).toEqual([
      {
        text: `(${escapedUrl}). ${escapedUrl} ${url} https://b.example`,
        entities: [link(1), link(26), { type: 'code', offset: 49, length: url.length }],
      },
    ]);
  });

  test('tables with too many empty cells stay plain text', () => {
    const table = `${'|a'.repeat(400)}\n${'|-'.repeat(400)}\n${'a\n'.repeat(160)}\n`;
    expect(parseMarkdown(table.repeat(100)).marks).toHaveLength(0);
  });

  test('the longest reply that a chat receives is still formatted', () => {
    const section = '## Title\n\n- An item with `code`\n- Another item\n\n| Name | Size |\n|-|-|\n| a name | 100 |\n\n';
    expect(parseMarkdown(section.repeat(4000)).marks).toHaveLength(12_000);
  });

  test.each(['```\n```', `${'>'.repeat(100)} deep`])(
    '%j, which would render as nothing, stays plain text',
    (markdown) => {
      expect(parseMarkdown(markdown)).toEqual(createPlainText(markdown));
    },
  );

  test("Slack's markup is decoded", () => {
    const encoded = '<@U1> <#C1|ops> <!here> <http://a.example|a.example> <https://b.example|docs> &amp;lt; &lt;3';
    expect(decodeSlackText(encoded)).toBe('@U1 #ops @here a.example docs (https://b.example) &lt; <3');
  });
});

describe('splitting', () => {
  test('prefers a paragraph to a line, and a line to a word', () => {
    expect(renderParts('aaaa bbbb cccc\n\ndd\nee ffff gggg\nhhhh iiii', slack, 20)).toEqual([
      'aaaa bbbb cccc',
      'dd\nee ffff gggg',
      'hhhh iiii',
    ]);
  });

  test('moves a code block whole, and fences each part of one that is too long', () => {
    expect(renderParts('Look here:\n```js\none();\ntwo();\nsix();\n```', discord, 30)).toEqual([
      'Look here:',
      '```js\none();\ntwo();\nsix();\n```',
    ]);
    expect(renderParts('```js\none();\n  two();\n  six();\nten();\n```', discord, 28)).toEqual([
      '```js\none();\n  two();\n```',
      '```js\n  six();\nten();\n```',
    ]);
  });

  test('keeps a grapheme of many code points whole', () => {
    const family = '👨‍👩‍👧‍👦';
    expect(renderParts(family.repeat(3), discord, 25)).toEqual([family.repeat(2), family]);
  });

  test('stops at 100 parts, and adds a notice', () => {
    expect(renderParts('a'.repeat(200_001), discord).slice(99)).toEqual([
      'a'.repeat(2000),
      'The answer goes on, but a chat gets at most 100 messages of it.',
    ]);
  });

  test('gives Telegram at most 100 entities a message', () => {
    expect(renderParts('`a` '.repeat(150), telegram).map(({ entities }) => entities.length)).toEqual([100, 50]);
  });

  const pieces = [
    'word',
    ' ',
    '\n',
    '\n\n',
    '**',
    '*',
    '`',
    '```',
    '> ',
    '- ',
    '&',
    '<',
    '😀',
    'é́́',
    '[a](https://a.example)',
  ];
  const markdowns = fc
    .array(fc.constantFrom(...pieces), { maxLength: 600, size: 'max' })
    .map((tokens) => tokens.join(''));

  test('every part fits and is well formed, and only whitespace is lost', async () => {
    const stripWhitespace = (text: string) => text.replace(/\s/g, '');
    await fc.assert(
      fc.property(markdowns, fc.integer({ min: 60, max: 300 }), (markdown, maxSize) => {
        const plainTexts = renderParts(markdown, { ...telegram, getSize: ({ text }) => text.length }, maxSize).map(
          ({ text }) => text,
        );
        const allTexts = [
          ...plainTexts,
          ...renderParts(markdown, slack, maxSize),
          ...renderParts(markdown, discord, maxSize),
        ];
        expect(allTexts.filter((text) => text.length > maxSize || text.trim() === '' || /\p{Cs}/u.test(text))).toEqual(
          [],
        );
        expect(stripWhitespace(plainTexts.join(''))).toBe(stripWhitespace(parseMarkdown(markdown).text));
      }),
      { seed: 6, numRuns: 200 },
    );
  });
});
