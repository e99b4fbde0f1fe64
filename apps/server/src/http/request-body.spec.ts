import { HttpException, type Type } from '@nestjs/common';
import * as fc from 'fast-check';
import { EditMessageDto, PostMessageDto, parseDto, parseJson } from '#libs/ingestion';
import { MAX_TEXT_CHARS, MODES } from '#libs/session';
import { MintTokenDto } from '../auth/token.dto.js';
import { StopDto } from '../sessions/sessions.dto.js';
import { MAX_BODY_BYTES } from './body-parser.js';

const PROPERTY_OPTIONS = { seed: 20_270_105, numRuns: 300 };

/** The body as it would be stored, or its error. */
function parseBody(body: string | Uint8Array, dto: Type = PostMessageDto) {
  try {
    return JSON.parse(JSON.stringify(parseDto(dto, parseJson(Buffer.from(body)))));
  } catch (error) {
    if (error instanceof HttpException) return `${error.getStatus()} ${error.message}`;
    throw error;
  }
}

const escapeStrings = (json: string) =>
  json.replace(/"(?:[^"\\]|\\.)*"/gs, (literal) => `"${escapeAll(JSON.parse(literal))}"`);
const escapeAll = (text: string) =>
  text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

const unit = fc.oneof(
  fc.constantFrom(...'"\\,[]{}\n'.split('')),
  fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }),
);
const label = fc.oneof(
  fc.string({ unit }),
  unit.map((character) => character.repeat(256)),
);
const optionalFields = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const message = fc.record(
  {
    text: fc.string({ unit, size: 'medium' }).filter((text) => text.trim() !== ''),
    id: label.filter((id) => !['', '.', '..'].includes(id)),
    mode: fc.constantFrom(...MODES),
    sender: optionalFields({ id: label, name: label, role: label }),
    route: optionalFields({ channel: label, account: label, chat: label, thread: label }),
    commands: fc.boolean(),
  },
  { requiredKeys: ['text'], noNullPrototype: true },
);
const FIELDS = [
  'id',
  'text',
  'mode',
  'sender',
  'route',
  'commands',
  'attachments',
  'agent',
  'tenant',
  'kind',
  'wake',
  'scheduledAt',
  'replyTo',
  'forwardedFrom',
  'sentAt',
  'context',
];

describe('request bodies', () => {
  it('parses any valid message unchanged, however it is serialized', async () => {
    const serializers = fc.constantFrom(
      (body) => JSON.stringify(body),
      (body) => `\uFEFF${JSON.stringify(body, null, '\t').replaceAll('\n', '\r\n')}\r\n`,
      (body) => escapeStrings(JSON.stringify(body)),
    );
    await fc.assert(
      fc.property(message, serializers, (body, serialize) => {
        expect(parseBody(serialize(body))).toEqual(body);
      }),
      PROPERTY_OPTIONS,
    );
  });

  it('names any unknown field', async () => {
    const name = fc
      .oneof(fc.string(), fc.constantFrom('__proto__', 'constructor', 'toString', 'Text'))
      .filter((word) => !FIELDS.includes(word));
    await fc.assert(
      fc.property(message, name, (body, extra) => {
        expect(parseBody(JSON.stringify({ ...body, [extra]: 1 }))).toBe(
          `400 Unknown field ${JSON.stringify(extra)}; the fields are ${FIELDS.join(', ')}.`,
        );
      }),
      PROPERTY_OPTIONS,
    );
  });

  it('rejects any other body with a 400, or normalizes it idempotently', async () => {
    const key = fc.constantFrom(...FIELDS, 'name', 'chat', 'session', 'ttlSeconds');
    const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.dictionary(key, fc.jsonValue({ maxDepth: 1 })));
    const corruptedBody = fc
      .tuple(message, key, value)
      .map(([body, name, invalidValue]) => JSON.stringify({ ...body, [name]: invalidValue }));
    const dto = fc.constantFrom<Type>(PostMessageDto, PostMessageDto, EditMessageDto, StopDto, MintTokenDto);
    await fc.assert(
      fc.property(fc.oneof(corruptedBody, fc.json(), fc.uint8Array()), dto, (body, dtoClass) => {
        const result = parseBody(body, dtoClass);
        fc.pre(!String(result).startsWith('400 '));
        expect(parseBody(JSON.stringify(result), dtoClass)).toEqual(result);
      }),
      { ...PROPERTY_OPTIONS, numRuns: 100 },
    );
  });

  it('keeps every digit of a numeric id', async () => {
    await fc.assert(
      fc.property(fc.bigInt(-(2n ** 64n), 2n ** 64n), (id) => {
        expect(
          parseBody(`{"text":"A","id":${id},"sender":{"id":${id}},"route":{"chat":${id},"thread":1712.000100}}`),
        ).toEqual({
          text: 'A',
          id: `${id}`,
          sender: { id: `${id}` },
          route: { chat: `${id}`, thread: '1712.000100' },
        });
      }),
      PROPERTY_OPTIONS,
    );
  });

  it('fits the largest message in the body limit with every character escaped', () => {
    const longest = '😀'.repeat(256);
    const body = {
      text: '😀'.repeat(MAX_TEXT_CHARS / 2),
      id: longest,
      sender: { id: longest, name: longest, role: longest },
      route: { channel: longest, account: longest, chat: longest, thread: longest },
    };
    const escaped = escapeStrings(JSON.stringify(body));
    expect(escaped.length).toBeLessThan(MAX_BODY_BYTES);
    expect(parseBody(escaped)).toEqual(body);
  });

  it.each([
    ['{"text":"A","mode":" Follow-Up "}', { text: 'A', mode: 'followup' }],
    ['{"text":"A","id":null,"sender":{"name":null},"route":null}', { text: 'A', sender: {} }],
    ['{"text":"cut \\ud83d","sender":{"name":"\\ude00"}}', { text: 'cut \uFFFD', sender: { name: '\uFFFD' } }],
    ['', '400 text must be text that is not blank.'],
    ['{"text":" \\n"}', '400 text must be text that is not blank.'],
    ['{"text":7}', '400 text must be text that is not blank.'],
    ['[]', '400 The body must be a JSON object.'],
    ['7', '400 The body must be a JSON object.'],
    ['{"text":"A","sender":"u1"}', '400 sender must be a JSON object.'],
    ['{"text":"A","sender":{"nick":"a"}}', '400 Unknown field "sender.nick"; the fields are id, name, role.'],
    ['{"text":"A","route":{"chat":true}}', '400 route.chat must be text of at most 256 characters.'],
    ['{"text":"A","id":"\\ud83d"}', '400 id must be 1 to 256 characters of well-formed text other than "." and "..".'],
    [
      '{"text":"A","mode":"soon","commands":"no"}',
      '400 mode must be one of steer, followup, collect, interrupt. commands must be true or false.',
    ],
  ])('parses %s as %j', (body, result) => expect(parseBody(body)).toEqual(result));

  it('rejects bytes that are not UTF-8', () => {
    expect(parseBody(Buffer.from('{"text":"café"}', 'latin1'))).toMatch(/^400 The body is not JSON in UTF-8: /);
  });
});
