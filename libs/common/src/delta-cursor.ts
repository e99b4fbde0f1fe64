// The client imports this, so it must load in a browser.

interface TextFragment {
  runId: string;
  attempt: number;
  /** 0.1.0 sends none. */
  offset?: number;
  text: string;
}

/** A reader's position in the streamed text of a model call. */
export class DeltaCursor {
  private runId?: string;
  private attempt = 0;
  private length = 0;

  /**
   * Moves past `delta`, and returns the part of it that the reader lacks, if any.
   * If text before `delta` is missing, it returns `'gap'` and stays where it is.
   */
  applyDelta<Delta extends TextFragment>(delta: Delta): Delta | 'gap' | undefined {
    const { runId, attempt, text } = delta;
    const isSameRun = runId === this.runId;
    if (isSameRun && attempt < this.attempt) return undefined;
    const isSameAttempt = isSameRun && attempt === this.attempt;
    const length = isSameAttempt ? this.length : 0;
    const { offset = length } = delta;
    if (offset > length) return 'gap';
    if (isSameAttempt && offset + text.length <= length) return undefined;

    this.runId = runId;
    this.attempt = attempt;
    this.length = offset + text.length;
    return { ...delta, offset: length, text: offset === length ? text : text.slice(length - offset) };
  }
}
