/** Provided only where tracing is enabled. This file must not import OpenTelemetry. */
export abstract class TracingService {
  /** Runs `storeMessage` in a span, and passes it that span's `traceparent` to store with the message. */
  abstract traceAcceptance<Stored extends { id: string }>(
    key: string,
    traceparent: string | undefined,
    storeMessage: (traceparent: string) => Promise<Stored>,
  ): Promise<Stored>;

  /** Exports the buffered spans and stops. It is not a Nest hook, so that a slow collector delays no other hook. */
  abstract flushAndStop(): Promise<void>;
}
