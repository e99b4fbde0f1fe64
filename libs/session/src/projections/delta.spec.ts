import { appendDelta } from './delta.js';

const createDelta = (text: string, attempt = 1, runId = 'run1') => ({ runId, attempt, offset: 0, text });

describe('appendDelta', () => {
  it('concatenates the deltas of one attempt', () => {
    const accumulated = appendDelta(undefined, createDelta('Hel'));
    expect(appendDelta(accumulated, createDelta('lo'))).toEqual(createDelta('Hello'));
    expect(accumulated).toEqual(createDelta('Hel'));
  });

  it.each([
    ['attempt', createDelta('new', 2)],
    ['run', createDelta('new', 1, 'run2')],
  ])('discards the text of an earlier %s', (_name, delta) => {
    expect(appendDelta(createDelta('old'), delta)).toEqual(delta);
  });
});
