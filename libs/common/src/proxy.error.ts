/** A proxy did not open a tunnel. The message has neither its address nor its credentials, so a chat may see it. */
export class ProxyError extends Error {
  readonly code = 'ERR_PROXY_TUNNEL';
}

/** Each SDK wraps a network error in its own property. */
export function getInnerError(error: unknown): unknown {
  const { cause, original, error: wrapped } = (error ?? {}) as Record<string, unknown>;
  return cause ?? original ?? wrapped;
}

export function findProxyError(error: unknown): ProxyError | undefined {
  if (error instanceof ProxyError) return error;
  return error ? findProxyError(getInnerError(error)) : undefined;
}
