import { Client, ProblemError, UnreachableError, type ClientOptions } from 'steerq/client';
import { OPERATOR_ROLE } from '#libs/session';

/** The `Date` header is truncated to whole seconds, so a smaller difference is not evidence of clock skew. */
const MIN_CLOCK_SKEW_MS = 3000;

let clockSkewMs = 0;

/** The time on the server's clock, which event timestamps and deadlines use. */
export const getServerTime = (): number => Date.now() + clockSkewMs;

let nextSuccess = Promise.withResolvers<void>();

export const waitForSuccessfulResponse = (): Promise<void> => nextSuccess.promise;

/** Whether the server or Redis was unavailable. The request may or may not have taken effect. */
export const isOutageError = (error: unknown): boolean =>
  error instanceof UnreachableError || (error instanceof ProblemError && error.status >= 500);

function handleResponse({ ok, status, headers }: Response): void {
  if (ok) {
    nextSuccess.resolve();
    nextSuccess = Promise.withResolvers();
  }
  if (status === 401) location.assign(`login${location.hash}`);
  const offsetMs = Date.parse(headers.get('date') ?? '') - Date.now();
  clockSkewMs = Math.abs(offsetMs) > MIN_CLOCK_SKEW_MS ? offsetMs : 0;
}

type ClientCallbacks = Pick<ClientOptions, 'onRetry'> & { onSuccess?: () => void };

/** `retryForMs` is short so that the user sees an error soon. */
export const createClient = ({ onRetry, onSuccess }: ClientCallbacks = {}): Client =>
  new Client({
    // The page is at the base path, so every URL in the console is relative.
    url: new URL('.', location.href),
    retryForMs: 1500,
    onRetry,
    async fetch(...request) {
      const response = await fetch(...request);
      handleResponse(response);
      if (response.ok) onSuccess?.();
      return response;
    },
  });

export const client = createClient();

/** The `sender` of actions that are taken in the console. */
export const OPERATOR = { id: 'operator', name: 'Operator', role: OPERATOR_ROLE };

// crypto.randomUUID is missing from pages served over plain HTTP.
export const createRandomId = (wordCount: number): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(wordCount)), (word) => word.toString(36)).join('-');

export const getAttachmentUrl = (sessionKey: string, id: string): string =>
  `v1/sessions/${encodeURIComponent(sessionKey)}/attachments/${encodeURIComponent(id)}`;
