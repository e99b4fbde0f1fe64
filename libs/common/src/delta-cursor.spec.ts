import { DeltaCursor } from './delta-cursor.js';

function readDeltas(...deltas) {
  const cursor = new DeltaCursor();
  return deltas.map(([offset, text, attempt = 1, runId = 'r']) => {
    const result = cursor.applyDelta({ runId, attempt, offset, text });
    return typeof result === 'object' ? `${result.offset}:${result.text}` : result;
  });
}

test('returns each character once, however the deltas overlap', () => {
  expect(readDeltas([0, 'ab'], [2, 'c'], [0, 'abc'], [1, 'bcde'])).toEqual(['0:ab', '2:c', undefined, '3:de']);
});

test('reports a gap until the missing text has come', () => {
  expect(readDeltas([2, 'c'], [0, 'a'], [2, 'c'], [0, 'abc'])).toEqual(['gap', '0:a', 'gap', '1:bc']);
});

test('starts again with a later attempt or another run, and ignores an earlier attempt', () => {
  expect(readDeltas([0, 'ab'], [0, 'x', 2], [2, 'c'], [0, 'y', 1, 'next'])).toEqual(['0:ab', '0:x', undefined, '0:y']);
});

test('takes a delta without an offset as the next one', () => {
  expect(readDeltas([undefined, 'ab'], [undefined, 'c'])).toEqual(['0:ab', '2:c']);
});

test('returns the empty delta that announces an attempt, once', () => {
  expect(readDeltas([0, 'ab'], [0, '', 2], [0, '', 2], [0, 'x', 2])).toEqual(['0:ab', '0:', undefined, '0:x']);
});
