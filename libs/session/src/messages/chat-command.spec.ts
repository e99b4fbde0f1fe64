import * as fc from 'fast-check';
import { parseChatCommand } from './chat-command.js';
import { MODES } from './message.js';
import { MAX_CAP, MAX_DEBOUNCE_MS } from './settings.js';

const SEEDED = { seed: 20270105, numRuns: 500 };
const createSetCommand = (settings: object) => ({ name: 'queue', action: 'set', settings });

it.each([
  ['/stop', { name: 'stop' }],
  ['\ufeff  !STOP@My_Bot \r\n', { name: 'stop' }],
  ['/reset', { name: 'new' }],
  ['/tell  go\nleft ', { name: 'steer', body: 'go\nleft' }],
  ['/queue', { name: 'queue', action: 'show' }],
  ['/queue Default', { name: 'queue', action: 'reset' }],
  ['/queue: follow-ups', createSetCommand({ mode: 'followup' })],
  ['/queue drop=Summary coalesce cap: 25', createSetCommand({ mode: 'collect', cap: 25, drop: 'summarize' })],
  ['/queue debounce:500', createSetCommand({ debounceMs: 500 })],
  ['/queue debounce:0.5s', createSetCommand({ debounceMs: 500 })],
  ['/queue debounce:1M30s', createSetCommand({ debounceMs: 90_000 })],
  ['/queue abort note: blue', { name: 'queue', action: 'send', settings: { mode: 'interrupt' }, body: 'note: blue' }],
  [
    '/queue steer https://a.test',
    { name: 'queue', action: 'send', settings: { mode: 'steer' }, body: 'https://a.test' },
  ],
])('parses %j', (text, command) => expect(parseChatCommand(text)).toEqual(command));

it.each(['/reset my password', '/stopped', '/queue/x', '/usr/bin', 'please /stop', '/', '/ stop'])(
  'leaves %j as text',
  (text) => expect(parseChatCommand(text)).toBeUndefined(),
);

it.each([
  ['sideways', 'the modes are steer, followup, collect, interrupt'],
  ['collect debouce:2s', 'the options are debounce, cap, drop'],
  ['debounce:11m', 'up to 10 minutes'],
  ['debounce:1m30', 'up to 10 minutes'],
  ['debounce:-1', 'up to 10 minutes'],
  ['collect cap:10001', 'from 1 to 10000'],
  ['cap:0', 'from 1 to 10000'],
  ['drop:', 'one of new, old, summarize'],
])('rejects /queue %s and names what is allowed', (rest, allowed) => {
  expect(parseChatCommand(`/queue ${rest}`)).toEqual({
    name: 'queue',
    action: 'reject',
    problem: expect.stringContaining(allowed),
  });
});

it('parses the same settings in any order, letter case and spacing', async () => {
  const settings = fc.record({
    mode: fc.constantFrom(...MODES),
    debounceMs: fc.nat(MAX_DEBOUNCE_MS),
    cap: fc.integer({ min: 1, max: MAX_CAP }),
    drop: fc.constantFrom('new', 'old', 'summarize'),
  });
  const property = fc.property(settings, fc.gen(), (expected, generate) => {
    const { mode, debounceMs, cap, drop } = expected;
    const generateSeparator = () => generate(() => fc.constantFrom(':', '=', ': ', ' = '));
    const words = [
      mode,
      `debounce${generateSeparator()}${debounceMs}ms`,
      `cap${generateSeparator()}${cap}`,
      `drop${generateSeparator()}${drop}`,
    ];
    const shuffled = generate(() => fc.shuffledSubarray(words, { minLength: words.length }));
    const space = generate(() => fc.constantFrom(' ', '  ', '\t', '\r\n', '\u00a0'));
    const typed = generate(() => fc.mixedCase(fc.constant(['/queue', ...shuffled].join(space))));
    expect(parseChatCommand(typed)).toEqual(createSetCommand(expected));
  });
  await fc.assert(property, SEEDED);
});

it('gives any text after /queue settings within their limits, and loses none of a message', async () => {
  const word = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom(...MODES, 'cap:', 'debounce=', '9', '1e9', 's', ' '),
  );
  const property = fc.property(fc.array(word), (words) => {
    const text = `/queue ${words.join('')}`;
    const { settings = {}, body = '' } = parseChatCommand(text) as { settings?: Record<string, number>; body?: string };
    expect(settings.cap ?? 1).toBeLessThanOrEqual(MAX_CAP);
    expect(settings.debounceMs ?? 0).toBeLessThanOrEqual(MAX_DEBOUNCE_MS);
    expect(text.trimEnd().endsWith(body)).toBe(true);
  });
  await fc.assert(property, SEEDED);
});
