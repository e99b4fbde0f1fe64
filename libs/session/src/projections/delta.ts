import type { Delta } from '../events.js';

/** The text that a model call has streamed so far, `delta` included. One of another run or attempt replaces it. */
export function appendDelta(accumulated: Delta | undefined, { runId, attempt, text }: Delta): Delta {
  const previousText = accumulated?.runId === runId && accumulated.attempt === attempt ? accumulated.text : '';
  return { runId, attempt, offset: 0, text: previousText + text };
}
