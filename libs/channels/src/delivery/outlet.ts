import type { Delivery, Route } from '#libs/session';

/** A delivery, with what its outlet needs to send it. */
export interface DeliveryPayload extends Delivery {
  session: string;
  tenant: string;
  /** The same on every attempt and in every process, so that a receiver can deduplicate. */
  id: string;
  readAttachment: (id: string) => Promise<Buffer | undefined>;
}

/** Sends one part of a delivery. `signal` aborts a wait for the rate limit, but never the request itself. */
export type PartSender = (signal: AbortSignal) => Promise<void>;

/** A destination of deliveries: a bot account or a webhook. */
export interface Outlet {
  readonly name: string;
  /** Set where a rate limit would make further deliveries wait in order of arrival, and not by tenant. */
  readonly maxConcurrentDeliveries?: number;
  /** Must be deterministic, because the log stores only how many parts were sent. */
  createPartSenders(payload: DeliveryPayload): PartSender[];
  readonly display?: RunDisplay;
}

/** A new preview is a reply to `replyTo`, and a later one overwrites `previewId`. */
export interface PreviewTarget {
  previewId?: string;
  replyTo?: string;
}

/** Shows an active run in a chat. Its methods are best-effort: they neither retry nor reject. */
export interface RunDisplay {
  /** Shows the typing indicator until the result is disposed of. */
  startTyping(route: Route): Disposable;
  /** Shows unfinished text, and returns the message's id. It skips a busy chat. */
  writePreview?(route: Route, text: string, target: PreviewTarget): Promise<string | undefined>;
}
