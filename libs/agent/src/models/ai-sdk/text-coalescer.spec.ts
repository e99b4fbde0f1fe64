import { TextCoalescer } from './text-coalescer.js';
import { readAnthropicText, readGoogleText, readOpenAiText } from './text-events.js';

/** The events go in one byte at a time. */
async function coalesceEvents(readText, events) {
  const streamed = [];
  const wire = events
    .map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\r\n\r\n`)
    .join('');
  const body = Array.from(Buffer.from(wire), (byte) => Uint8Array.of(byte));
  const output = await Array.fromAsync(new TextCoalescer(readText, (text) => streamed.push(text)).transformBody(body));
  return {
    streamed,
    forwarded: Buffer.concat(output)
      .toString()
      .match(/(?<=^data: ).*/gm),
  };
}

const createAnthropicEvent = (text, index = 0) => ({ index, delta: { type: 'text_delta', text } });
const createOpenAiEvent = (delta, id = 0) => ({ type: 'response.output_text.delta', item_id: `m${id}`, delta });
const createGoogleEvent = (text, partFields?, fields?) => ({
  candidates: [{ content: { parts: [{ text, ...partFields }] }, ...fields }],
});

test.each([
  ['anthropic', readAnthropicText, createAnthropicEvent],
  ['openai', readOpenAiText, createOpenAiEvent],
])(
  "%s's fragments are streamed one by one, and forwarded as one event for each block",
  async (_name, readText, createEvent) => {
    const events = [createEvent('Grü'), createEvent('ße\n'), createEvent('🎉', 1), 'not JSON', createEvent('!', 1)];

    expect(await coalesceEvents(readText, events)).toEqual({
      streamed: ['Grü', 'ße\n', '🎉', '!'],
      forwarded: [
        JSON.stringify(createEvent('Grüße\n')),
        JSON.stringify(events[2]),
        'not JSON',
        JSON.stringify(events[4]),
      ],
    });
  },
);

test.each([
  ['anthropic', readAnthropicText, (text, index) => ({ index, delta: { type: 'thinking_delta', thinking: text } })],
  [
    'anthropic',
    readAnthropicText,
    (text, index) => ({ index, delta: { type: 'input_json_delta', partial_json: text } }),
  ],
  [
    'openai',
    readOpenAiText,
    (delta, index) => ({ type: 'response.reasoning_summary_text.delta', item_id: 'r', summary_index: index, delta }),
  ],
  [
    'openai',
    readOpenAiText,
    (delta, index) => ({ type: 'response.function_call_arguments.delta', output_index: index, delta }),
  ],
])("%s's reasoning and arguments are merged for each block, and not streamed", async (_name, readText, createEvent) => {
  expect(await coalesceEvents(readText, [createEvent('a', 0), createEvent('b', 0), createEvent('c', 1)])).toEqual({
    streamed: [],
    forwarded: [createEvent('ab', 0), createEvent('c', 1)].map((event) => JSON.stringify(event)),
  });
});

test.each([
  ['ping', readAnthropicText],
  ['response.output_text.done', readOpenAiText],
])('a %s event is dropped, and one of an unknown type is forwarded', async (type, readText) => {
  expect((await coalesceEvents(readText, [{ type }, { type: 'unknown' }])).forwarded).toEqual(['{"type":"unknown"}']);
});

test("google's events with a thought, a signature or a finish reason are forwarded unchanged", async () => {
  const thought = createGoogleEvent('Hm', { thought: true });
  const rest = [
    createGoogleEvent('c', { thoughtSignature: 's' }),
    createGoogleEvent('d', {}, { finishReason: 'STOP' }),
  ];

  expect(
    await coalesceEvents(readGoogleText, [thought, createGoogleEvent('a'), createGoogleEvent('b'), ...rest]),
  ).toEqual({
    streamed: ['a', 'b', 'c', 'd'],
    forwarded: [thought, createGoogleEvent('ab'), ...rest].map((event) => JSON.stringify(event)),
  });
});
