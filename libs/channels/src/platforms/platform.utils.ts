import { hash, timingSafeEqual } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { CommandRejectedError } from '#libs/session';
import { DeliveryError } from '../errors.js';

/** Caches the result of `loadValue`, unless it rejects. */
export function memoizeAsync<Value>(loadValue: () => Promise<Value>): () => Promise<Value> {
  let cachedValue: Promise<Value> | undefined;
  return () =>
    (cachedValue ??= loadValue().catch((error: unknown) => {
      cachedValue = undefined;
      throw error;
    }));
}

/** Compares digests, so that the time depends on neither the content nor the length of `expected`. */
export function isSameSecret(actual: unknown, expected: string): boolean {
  return (
    typeof actual === 'string' && timingSafeEqual(hash('sha256', actual, 'buffer'), hash('sha256', expected, 'buffer'))
  );
}

export function parseUpdate(json: string): unknown {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    throw new CommandRejectedError('invalid', 'The update is not JSON.');
  }
}

/** Makes "@bot /stop" a command. A mention that is the message's only text is kept. */
export function stripLeadingMention(mentionPattern: RegExp, text: string): string {
  const remainder = text.replace(new RegExp(String.raw`^\s*(?:${mentionPattern.source})[\s,:]*`, 'i'), '');
  return remainder === '' ? text : remainder;
}

/** An update supplies its files' URLs. Only the platform's own origins may be fetched, or be sent a token. */
export function validateFileUrl(url: string, fileOrigins: string[], apiRoot: string): string {
  if ([...fileOrigins, new URL(apiRoot).origin].includes(new URL(url).origin)) return url;
  throw new DeliveryError("The file is not on the platform's own servers.");
}

/** Waits until `signal` aborts, or until the connection that `openConnection` starts calls `onClose` or `onError`. */
export async function waitUntilClosed(
  signal: AbortSignal,
  openConnection?: (onClose: () => void, onError: (error: unknown) => void) => void,
): Promise<void> {
  if (signal.aborted) return;
  const closed = Promise.withResolvers<void>();
  const onClose = (): void => closed.resolve();
  using _abortListener = addAbortListener(signal, onClose);
  openConnection?.(onClose, closed.reject);
  await closed.promise;
}
