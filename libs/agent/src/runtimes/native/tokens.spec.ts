import { getEntriesSinceModelMessage } from './tokens.js';

test("a closing entry does not count as the model's message", () => {
  const laterEntries = [
    { role: 'user', text: 'B' },
    { role: 'assistant', text: 'stopped', toolCalls: [], isClosing: true },
    { role: 'user', text: 'C' },
  ];
  const reply = { role: 'assistant', text: 'reply', toolCalls: [] };
  expect(getEntriesSinceModelMessage([reply, ...laterEntries])).toEqual(laterEntries);
});
