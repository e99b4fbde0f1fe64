import type { SessionEvent } from '../events.js';

export type FeedEvent = SessionEvent & { sessionKey: string; tenant: string };

export interface FeedPage {
  events: FeedEvent[];
  /** Resumes after this page. */
  cursor: string;
  /** The page ended at a limit, so the next one can be read at once. */
  hasMore?: true;
}
