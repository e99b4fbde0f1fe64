import { MockEndpoint, callModel, formatDelta, formatFinish, formatReplyStream } from '../testing/mock-endpoint.js';

let endpoint;
beforeEach(async () => (endpoint = await new MockEndpoint().start()));
afterEach(() => endpoint.stop());

/** Streams `deltas`, then sends the stored message back. */
async function roundTripDeltas(deltas) {
  const model = endpoint.createModel([deltas.map(formatDelta).join('') + formatFinish(), formatReplyStream('a')]);
  let streamedText = '';
  const message = JSON.parse(JSON.stringify(await callModel(model, { onText: (text) => (streamedText += text) })));
  await callModel(model, { history: [{ role: 'assistant', ...message }] });
  return { text: message.text, streamedText, sentMessage: JSON.parse(endpoint.requests.at(-1).body).messages[0] };
}

test.each([
  ['\n<think>\nIs 1 </ 2?</think>\n\nYes. ', 'Yes. '],
  ['<think></think>Use <think> tags.', 'Use <think> tags.'],
  ['Use <think>a</think>', 'Use <think>a</think>'],
  [' <thinker>', ' <thinker>'],
])('the answer in %j is %j at any chunk size, and the model gets all of it back', async (content, text) => {
  for (const size of [1, 2, 3, 5, 11, 100]) {
    const deltas = content.match(new RegExp(`[^]{1,${size}}`, 'g')).map((piece) => ({ content: piece }));

    expect(await roundTripDeltas(deltas)).toEqual({
      text,
      streamedText: text,
      sentMessage: { role: 'assistant', content },
    });
  }
});

test.each([
  ['<think>Let me', '', '<think>Let me</think>(no reply)'],
  ['<', '<', '<'],
])('content that ends at %j has the answer %j', async (content, text, sentContent) => {
  expect(await roundTripDeltas([{ content }])).toMatchObject({ text, sentMessage: { content: sentContent } });
});

test.each([
  [[{ reasoning: 'h' }, { reasoning: 'm' }], { reasoning: 'hm' }],
  [[{ reasoning: 'hm', reasoning_content: 'hm' }], { reasoning_content: 'hm' }],
])('the deltas %j are sent back as %j', async (deltas, fields) => {
  expect(await roundTripDeltas([...deltas, { content: 'hi' }])).toEqual({
    text: 'hi',
    streamedText: 'hi',
    sentMessage: { role: 'assistant', content: 'hi', ...fields },
  });
});
