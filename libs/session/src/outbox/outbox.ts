// The replies and notices that steerq itself delivers to their routes, and the progress of each.
import { FencedError } from '../errors.js';
import type { SessionEvent } from '../events.js';
import type { Attachment } from '../messages/attachment.js';
import { isSameRoute, type FailureCode, type FinalStatus, type Route } from '../messages/message.js';
import type { RunState, SessionState } from '../state.js';

/** How many of a session's failed deliveries can still be retried. */
const MAX_FAILED_DELIVERIES = 100;
const MAX_ADDRESSES = 100;

export interface Address {
  /** The configured bot or webhook that delivers to the route. */
  via: string;
  route: Route;
}

export interface OutboxMessage extends Address {
  /** `progress` is text that the model wrote before tool calls. */
  kind: 'reply' | 'notice' | 'approval' | 'progress';
  text: string;
  /** For `reply`: the files that follow its text, which may then be empty. */
  attachments?: Attachment[];
  /** The messages that it is about, and the status that they ended in. */
  messageIds: string[];
  status?: FinalStatus;
  code?: FailureCode;
  /** The platform's id of the group's message that it answers. */
  replyTo?: string;
  /** The run whose preview it replaces. */
  runId?: string;
  /** For `approval`: the `seq` of the request. */
  request?: number;
  /** For `approval`: none of the run's senders at this address may decide it. */
  cannotApprove?: true;
}

export interface Delivery extends OutboxMessage {
  /** The `seq` and time of its `delivery.queued`. */
  seq: number;
  at: number;
  /** When it was queued or last retried manually. */
  since: number;
  partsSent: number;
  /** The platform's id of the streamed message that its first part overwrites. */
  preview?: string;
  /** Why an attempt failed, while steerq keeps retrying it. */
  delayReason?: string;
  failure?: { seq: number; at: number; reason: string };
}

export interface Outbox {
  pending: readonly Delivery[];
  failed: readonly Delivery[];
  /** Where the session's latest messages came from. An operator's reply is delivered only to these. */
  addresses: readonly Address[];
}

export type DeliveryEventData =
  | ({ type: 'delivery.queued' } & OutboxMessage)
  | { type: 'delivery.previewed'; runId: string; preview: string }
  | { type: 'delivery.progressed'; deliverySeq: number; partsSent: number }
  | { type: 'delivery.completed' | 'delivery.retried'; deliverySeq: number }
  | { type: 'delivery.delayed' | 'delivery.failed'; deliverySeq: number; reason: string };

/** What the process that delivers may record. */
export type DeliveryReport = Exclude<DeliveryEventData, { type: 'delivery.queued' }>;

const EMPTY_OUTBOX: Outbox = { pending: [], failed: [], addresses: [] };

export const isSameAddress = (a: Partial<Address>, b: Partial<Address>): boolean =>
  a.via === b.via && isSameRoute(a.route, b.route);

/** A webhook's receiver is a program, which gets no previews and no `progress`. */
export const isChatOutlet = (via: string): boolean => !via.startsWith('webhook');

export const getAddressKey = ({ via, route }: Address): string =>
  JSON.stringify([via, route.channel, route.account, route.chat, route.thread]);

/** One answer may cover several messages, and can be a reply to only one. */
export const findReplyTarget = ({ unanswered, route }: RunState): string | undefined =>
  unanswered.findLast((message) => message.groupMessageId && isSameRoute(message.route, route))?.groupMessageId;

export const getPendingDeliveries = ({ outbox = EMPTY_OUTBOX }: SessionState, address: Partial<Address>): Delivery[] =>
  outbox.pending.filter((delivery) => isSameAddress(delivery, address));

/** Each route's oldest pending delivery. Only these may be sent. */
export function getDueDeliveries({ outbox = EMPTY_OUTBOX }: SessionState): Delivery[] {
  const oldest = new Map<string, Delivery>();
  for (const delivery of outbox.pending.toReversed()) oldest.set(getAddressKey(delivery), delivery);
  return [...oldest.values()];
}

/** A message may wait for longer than its address is kept. */
export function findAddress({ outbox = EMPTY_OUTBOX, waiting }: SessionState, route?: Route): Address | undefined {
  const match = [...waiting, ...outbox.addresses].findLast(
    (candidate) => candidate.via && isSameRoute(candidate.route, route),
  );
  return match && { via: match.via!, route: match.route! };
}

export function recordAddress({ outbox = EMPTY_OUTBOX }: SessionState, address: Address): Outbox {
  if (isSameAddress(outbox.addresses.at(-1) ?? {}, address)) return outbox;
  const others = outbox.addresses.filter(({ route }) => !isSameRoute(route, address.route));
  return { ...outbox, addresses: [...others, address].slice(-MAX_ADDRESSES) };
}

export function decideDeliveryReport(state: SessionState, report: DeliveryReport): DeliveryEventData[] {
  const { pending, failed } = state.outbox ?? EMPTY_OUTBOX;
  if (report.type === 'delivery.previewed') {
    return state.run?.id === report.runId || findPreviewSuccessor(pending, report.runId) ? [report] : [];
  }
  const delivery = (report.type === 'delivery.retried' ? failed : pending).find(
    ({ seq }) => seq === report.deliverySeq,
  );
  if (!delivery || (report.type === 'delivery.progressed' && report.partsSent <= delivery.partsSent)) {
    throw new FencedError(`Delivery ${report.deliverySeq} has already progressed past ${report.type}.`);
  }
  return [report];
}

/** Skips those of `deliverySeqs` that are not given up. */
export const retryDeliveries = (
  { outbox = EMPTY_OUTBOX }: SessionState,
  deliverySeqs: readonly number[],
): DeliveryEventData[] =>
  outbox.failed
    .filter(({ seq }) => deliverySeqs.includes(seq))
    .map(({ seq }) => ({ type: 'delivery.retried', deliverySeq: seq }));

export const removeFailedDeliveries = ({ outbox }: SessionState, deliverySeqs: readonly number[]): Outbox | undefined =>
  outbox && { ...outbox, failed: outbox.failed.filter(({ seq }) => !deliverySeqs.includes(seq)) };

export function evolveOutbox(
  state: SessionState,
  event: Extract<SessionEvent, DeliveryEventData>,
): Partial<SessionState> {
  const { run, outbox = EMPTY_OUTBOX } = state;
  const { pending, failed } = outbox;

  if (event.type === 'delivery.queued') {
    const { type: _, ...queued } = event;
    const preview = run?.id === event.runId ? run?.preview : undefined;
    return {
      outbox: { ...outbox, pending: [...pending, { ...queued, since: event.at, partsSent: 0, preview }] },
      run: run && preview ? { ...run, preview: undefined } : run,
    };
  }
  const updateDelivery = (target: Delivery, change: Partial<Delivery>): Partial<SessionState> => ({
    outbox: {
      ...outbox,
      pending: pending.map((candidate) => (candidate === target ? { ...candidate, ...change } : candidate)),
    },
  });
  if (event.type === 'delivery.previewed') {
    const { runId, preview } = event;
    const successor = findPreviewSuccessor(pending, runId);
    return successor ? updateDelivery(successor, { preview }) : { run: { ...run!, preview } };
  }

  const delivery = [...pending, ...failed].find(({ seq }) => seq === event.deliverySeq)!;
  const removeFrom = (deliveries: readonly Delivery[]): Delivery[] =>
    deliveries.filter((candidate) => candidate !== delivery);
  switch (event.type) {
    case 'delivery.progressed':
      return updateDelivery(delivery, { partsSent: event.partsSent, preview: undefined });
    case 'delivery.delayed':
      return updateDelivery(delivery, { delayReason: event.reason });
    case 'delivery.completed':
      return { outbox: { ...outbox, pending: removeFrom(pending) } };
    case 'delivery.failed': {
      const failure = { seq: event.seq, at: event.at, reason: event.reason };
      const failedDelivery = { ...delivery, preview: undefined, delayReason: undefined, failure };
      return {
        outbox: {
          ...outbox,
          pending: removeFrom(pending),
          failed: [...failed, failedDelivery].slice(-MAX_FAILED_DELIVERIES),
        },
      };
    }
    case 'delivery.retried':
      return {
        outbox: {
          ...outbox,
          failed: removeFrom(failed),
          pending: [...pending, { ...delivery, since: event.at, failure: undefined }],
        },
      };
  }
}

/** A run may finish its text while the preview of that text is still being sent. */
const findPreviewSuccessor = (pending: readonly Delivery[], runId: string): Delivery | undefined =>
  pending.find((delivery) => delivery.runId === runId && delivery.partsSent === 0 && !delivery.preview);
