import { ResponseAccumulator } from './response-accumulator.js';

const createMessageItem = (text, phase?) => ({ type: 'message', role: 'assistant', phase, content: [{ text }] });

test('commentary is recordable only with the final answer, and their usage is summed', () => {
  const response = new ResponseAccumulator(() => () => {});
  const recordableStates = [createMessageItem('Wait.', 'commentary'), createMessageItem('Done.')].map((item) => {
    response.addItem(item);
    response.addUsage({ inputTokens: 10, outputTokens: 2 });
    response.isComplete = true;
    return response.isRecordable;
  });

  expect(recordableStates).toEqual([false, true]);
  expect(response.message).toEqual({
    text: 'Wait.\n\nDone.',
    toolCalls: [],
    usage: { inputTokens: 20, outputTokens: 4 },
  });
});

test('resetText discards the text and opens a new stream', () => {
  const streams = [];
  const response = new ResponseAccumulator(() => {
    const index = streams.push('') - 1;
    return (text) => (streams[index] += text);
  });
  response.streamText('a', 'One');
  response.addItem(createMessageItem('One'));
  response.streamText('b', 'Two');
  response.resetText();
  response.streamText('c', 'Three');

  expect([streams, response.message.text]).toEqual([['One\n\nTwo', 'Three'], '']);
});
