import { loadAttachments, parseToolCall, parseToolOutput, toResponseItems } from './items.js';

test('calls and results survive conversion to items, and blank text is omitted', () => {
  const call = { id: 'a', name: 'work', arguments: '{}' };
  const callItems = toResponseItems({ role: 'assistant', text: ' ', toolCalls: [call] });
  const outputItems = toResponseItems({ role: 'tool', callId: 'a', result: { outcome: 'ok', text: 'done' } });

  expect(callItems.map(parseToolCall)).toEqual([call]);
  expect(outputItems.map(parseToolOutput)).toEqual([{ callId: 'a', text: 'done' }]);
});

test("a custom tool call's input becomes JSON arguments", () => {
  const item = { type: 'custom_tool_call', call_id: 'a', name: 'apply_patch', input: 'diff' };

  expect(parseToolCall(item)).toEqual({ id: 'a', name: 'apply_patch', arguments: '{"input":"diff"}' });
});

test('a PDF is replaced by a note', async () => {
  const entry = { role: 'user', text: 'A', attachments: [{ id: 'f', mediaType: 'application/pdf', size: 1 }] };

  expect(await loadAttachments([entry], { getAttachment: async () => Buffer.from('x') })).toEqual([
    { role: 'user', text: 'A\n\n[PDFs cannot be shown to you. Say so if it matters.]', files: [] },
  ]);
});
