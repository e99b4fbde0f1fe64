import { readUIMessageStream } from 'ai';
import * as fc from 'fast-check';
import { createChunks } from './chunks.js';
import { applyDecision, applyResult, createNoticePart, createReply, createToolPart } from './parts.js';

const REPLY = createReply('reply', 1);
const createText = (text, state = 'streaming') => ({ type: 'text', text, state });
const withParts = (...parts) => ({ ...REPLY, parts });

test('appended text is one delta', () => {
  const tool = createToolPart('call', 'work');

  expect(createChunks(withParts(tool, createText('a')), withParts(tool, createText('ab')))).toEqual([
    { type: 'text-delta', id: '1', delta: 'b' },
  ]);
});

test('the SDK reconstructs the last of any sequence of versions', async () => {
  const getPartVersions = (id) => {
    const tool = createToolPart(id, 'work', { q: 1 });
    const requested = { ...tool, state: 'approval-requested', approval: { id } };
    return [
      createText('a'),
      createText('ab'),
      createText('ab', 'done'),
      createText('x'),
      tool,
      requested,
      applyDecision(requested, 'approved'),
      applyDecision(requested, 'denied'),
      applyResult(tool, { outcome: 'ok', text: 'result' }),
      applyResult(tool, { outcome: 'error' }),
      createNoticePart({ text: 'notice' }),
      { type: 'file', filename: 'a.txt', mediaType: 'text/plain', url: 'data:,' },
      { type: 'steering-message', id, parts: [createText('b', 'done')] },
    ];
  };
  const version = fc
    .tuple(fc.nat(2), ...['first', 'second'].map((id) => fc.constantFrom(...getPartVersions(id))))
    .map(([count, ...parts]) => withParts(...parts.slice(0, count)));

  await fc.assert(
    fc.asyncProperty(fc.array(version, { minLength: 1, maxLength: 4 }), async (versions) => {
      const stream = ReadableStream.from(versions.flatMap((next, index) => createChunks(versions[index - 1], next)));

      const messages = await Array.fromAsync(readUIMessageStream({ stream, terminateOnError: true }));

      expect(JSON.parse(JSON.stringify(messages.at(-1)))).toEqual(versions.at(-1));
    }),
    { numRuns: 500 },
  );
});
