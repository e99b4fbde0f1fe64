import { createRandomId } from '../api-client.js';

const STORAGE_KEY_PREFIX = 'steerq.draft.';

/** A text that was sent, and that the server has not acknowledged. */
interface Submission {
  id: string;
  text: string;
  /** Identifies the recipient. The same text for another target is another submission. */
  target: string;
  /** A `failed` one becomes `restored` when its text returns to the empty text box. */
  status: 'pending' | 'failed' | 'restored';
}

const draftsByKey = new Map<string, Draft>();

/** A session's unsent text, in `sessionStorage`. It emits `change`. */
export class Draft extends EventTarget {
  text = '';
  submissions: Submission[] = [];

  private constructor(private readonly storageKey: string) {
    super();
    Object.assign(this, JSON.parse(sessionStorage.getItem(storageKey) ?? '{}'));
    // The responses to an earlier page's requests never arrive.
    for (const submission of this.submissions) if (submission.status === 'pending') submission.status = 'failed';
    this.#restoreFailedText();
  }

  static getForSession(sessionKey: string): Draft {
    if (!draftsByKey.has(sessionKey)) draftsByKey.set(sessionKey, new Draft(STORAGE_KEY_PREFIX + sessionKey));
    return draftsByKey.get(sessionKey)!;
  }

  setText(text: string): void {
    this.text = text;
    this.#saveChanges();
  }

  /** Empties the text box and calls `send`. If that rejects, the text returns, and keeps its id unless it is edited. */
  async submitText(target: string, send: (fields: { id: string; text: string }) => Promise<unknown>): Promise<void> {
    const { text } = this;
    const restored = this.#findRestored();
    const id = restored?.text.trim() === text.trim() && restored.target === target ? restored.id : createRandomId(4);
    const submission: Submission = { id, text, target, status: 'pending' };
    this.submissions = [...this.submissions.filter((other) => other !== restored), submission];
    this.text = '';
    this.#restoreFailedText();
    try {
      await send({ id, text });
      this.acknowledgeSubmission(id);
    } catch (error) {
      // The log has shown that it is stored.
      if (!this.submissions.includes(submission)) return;
      submission.status = 'failed';
      this.#restoreFailedText();
      throw error;
    }
  }

  acknowledgeSubmission(id: string): void {
    const restored = this.#findRestored();
    if (restored?.id === id && restored.text === this.text) this.text = '';
    this.submissions = this.submissions.filter((submission) => submission.id !== id);
    this.#restoreFailedText();
  }

  #findRestored(): Submission | undefined {
    return this.submissions.find(({ status }) => status === 'restored');
  }

  #restoreFailedText(): void {
    const failed = this.submissions.find(({ status }) => status === 'failed');
    if (failed && !this.text && !this.#findRestored()) {
      failed.status = 'restored';
      this.text = failed.text;
    }
    this.#saveChanges();
  }

  #saveChanges(): void {
    const { storageKey, text, submissions } = this;
    try {
      if (text || submissions.length > 0) sessionStorage.setItem(storageKey, JSON.stringify({ text, submissions }));
      else sessionStorage.removeItem(storageKey);
    } catch {
      // The quota is exceeded, so the draft lasts only until a reload.
    }
    this.dispatchEvent(new Event('change'));
  }
}

export function deleteStoredDrafts(): void {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(STORAGE_KEY_PREFIX)) sessionStorage.removeItem(key);
}
