import * as fc from 'fast-check';
import { compressEntry, decompressEntry } from './entry-compression.js';

const RUN_ID = '35c1759c-9416-496b-bcc9-690df83b9255';
const createEntry = (...texts) =>
  JSON.stringify(
    texts.map((text, index) => ({
      seq: index + 1,
      at: 1_800_000_000_000,
      type: 'assistant.message',
      runId: RUN_ID,
      text,
    })),
  );

test('every entry is restored exactly, and so is one of format 1', async () => {
  const fragment = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.uuid(),
    fc.constantFrom(RUN_ID, '1800000000000', '7', '-', '\0', '\ud800', '","text":"', 'x'.repeat(700)),
  );
  const text = fc.array(fragment, { maxLength: 6 }).map((fragments) => fragments.join(''));
  await fc.assert(
    fc.property(fc.array(fc.oneof(text, fc.jsonValue()), { minLength: 1, maxLength: 4 }), (texts) => {
      const json = createEntry(...texts);
      expect(decompressEntry(Buffer.from(compressEntry(json)))).toBe(json);
      expect(decompressEntry(Buffer.from(json))).toBe(json);
    }),
    { seed: 20_270_107, numRuns: 1000 },
  );
});

test('the stored form of a small entry stays as it is', () => {
  expect(compressEntry(createEntry('A', 'B'))).toBe(
    `\x001\x021800000000000\x06${RUN_ID}\x0bA"\x012\x02\x1c\x06\x1d\x0bB"}]`,
  );
});
