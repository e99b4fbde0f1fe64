import { Injectable, ServiceUnavailableException } from '@nestjs/common';

/**
 * The phases of a shutdown, in order. Add one listener per service to a signal, not one per request:
 * `addEventListener` is linear in the number of listeners.
 */
@Injectable()
export class ShutdownState {
  private readonly shutdownController = new AbortController();
  private readonly drain = Promise.withResolvers<void>();
  private readonly serverCloseController = new AbortController();

  /** Aborts first: writes and `/readyz` fail, and event streams end so that their clients resume on another replica. */
  readonly shutdownSignal: AbortSignal = this.shutdownController.signal;
  /** Resolves once the process's runs have ended or been released. Until then, they may answer pending long polls. */
  readonly drained: Promise<void> = this.drain.promise;
  /** Aborts last: each pending long poll returns its message's current state. */
  readonly serverCloseSignal: AbortSignal = this.serverCloseController.signal;

  beginShutdown(): void {
    this.shutdownController.abort();
  }

  markDrained(): void {
    this.drain.resolve();
  }

  markServerClosing(): void {
    this.serverCloseController.abort();
  }

  assertNotShuttingDown(): void {
    if (this.shutdownSignal.aborted) throw new ServiceUnavailableException('This process is shutting down. Try again.');
  }
}
