import type { SessionEvent } from '#libs/session';
import type { SessionPart } from '../keys.js';

/** A hash field or list element of one of `SESSION_PARTS`. */
export interface SessionItem {
  part: SessionPart;
  name: string;
  bytes: Buffer;
}

/** Everything in a session that cannot be derived. */
export interface SessionContents {
  events: SessionEvent[];
  items: SessionItem[];
}
