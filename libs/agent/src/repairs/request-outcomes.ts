import { hash } from 'node:crypto';
import type { HistoryEntry, MessageShape, SavedOutcomes } from '#libs/session';
import { ADVICE } from '../models/failure-advice.js';
import {
  ContextOverflowError,
  InvalidModelResponseError,
  RejectedHistoryError,
  type RejectionCause,
  type RequestError,
} from '../models/model.js';
import { applyShape } from './message-shape.js';

const UNKNOWN_CAUSE = 'unknown';
const OVERFLOW_OUTCOME = 'context-overflow';
const INVALID_RESPONSE_OUTCOME = 'invalid-response';
const ACCEPTED_PREFIX = 'accepted:';
const COMPACTION_COUNT_KEY = 'compactionCount';

export interface RequestContent {
  profileKey: string;
  /** Only where they are not the agent's. */
  instructions?: string;
  history: readonly HistoryEntry[];
  shape?: MessageShape;
}

/**
 * The outcomes of a run's requests since its last assistant message. They are saved before a delay, so that the next
 * owner replays a compaction or a repair search up to the first unsent request.
 */
export class RequestOutcomes {
  private readonly outcomes: Map<string, string>;
  /** This claim's errors, which also have the provider's fields. */
  private readonly errors = new Map<string, RequestError>();
  private unsavedOutcomes?: SavedOutcomes;

  constructor(savedOutcomes: SavedOutcomes = {}) {
    this.outcomes = new Map(Object.entries(savedOutcomes));
  }

  /** The compactions that followed a context overflow. */
  get compactionCount(): number {
    return Number(this.outcomes.get(COMPACTION_COUNT_KEY) ?? 0);
  }

  /** Computes no digest until a request has an outcome. */
  findError(request: RequestContent): RequestError | undefined {
    if (this.outcomes.size === 0) return undefined;
    const digest = computeDigest(request);
    const outcome = this.outcomes.get(digest);
    if (outcome === undefined || outcome.startsWith(ACCEPTED_PREFIX)) return undefined;
    return this.errors.get(digest) ?? parseError(outcome);
  }

  /** A repair that changes nothing matches the rejection of the original request. */
  findRejection(request: RequestContent): RejectedHistoryError | undefined {
    const error = this.findError(request);
    return error instanceof RejectedHistoryError ? error : undefined;
  }

  /** Returns the `text` of `addAcceptance`. */
  findAcceptance(request: RequestContent): string | undefined {
    const outcome = this.outcomes.get(computeDigest(request));
    return outcome?.startsWith(ACCEPTED_PREFIX) ? outcome.slice(ACCEPTED_PREFIX.length) : undefined;
  }

  addError(request: RequestContent, error: RequestError): void {
    const digest = computeDigest(request);
    this.errors.set(digest, error);
    this.setOutcome(digest, serializeError(error));
  }

  addAcceptance(request: RequestContent, text = ''): void {
    this.setOutcome(computeDigest(request), ACCEPTED_PREFIX + text);
  }

  countCompaction(): void {
    this.setOutcome(COMPACTION_COUNT_KEY, String(this.compactionCount + 1));
  }

  getUnsavedOutcomes(): SavedOutcomes | undefined {
    return this.unsavedOutcomes;
  }

  clearOutcomes(): void {
    this.outcomes.clear();
    this.errors.clear();
    this.unsavedOutcomes = undefined;
  }

  private setOutcome(key: string, outcome: string): void {
    this.outcomes.set(key, outcome);
    this.unsavedOutcomes = { ...this.unsavedOutcomes, [key]: outcome };
  }
}

function serializeError(error: RequestError): string {
  if (error instanceof RejectedHistoryError) return error.rejectionCause ?? UNKNOWN_CAUSE;
  return error instanceof ContextOverflowError ? OVERFLOW_OUTCOME : INVALID_RESPONSE_OUTCOME;
}

function parseError(outcome: string): RequestError {
  if (outcome === OVERFLOW_OUTCOME) return createOverflowError();
  if (outcome === INVALID_RESPONSE_OUTCOME)
    return new InvalidModelResponseError(`The model's answer was too large. ${ADVICE.askForLess}`, 'model-refused');
  const cause = outcome === UNKNOWN_CAUSE ? undefined : (outcome as RejectionCause);
  return new RejectedHistoryError('The model refused the request.', undefined, cause);
}

export const createOverflowError = (): ContextOverflowError =>
  new ContextOverflowError(`The conversation is too long for the model. ${ADVICE.startNew}`);

/** The fields are listed, because an entry's key order differs between a worker's own events and stored ones. */
function computeDigest({ profileKey, instructions, history, shape }: RequestContent): string {
  const contents = applyShape(history, shape).map((entry) =>
    entry.role === 'assistant'
      ? [entry.text, entry.toolCalls.map((call) => call.arguments), entry.reasoning?.model]
      : [entry.role, (entry.role === 'tool' ? entry.result : entry).text],
  );
  return hash('sha256', JSON.stringify([profileKey, instructions, contents])).slice(0, 16);
}
