import type { PrivateContexts } from '#libs/agent';
import type { PrivateValueRepository } from '#libs/event-store';
import { retryWhileRefused } from '#libs/redis';
import { getContextField, getRootKey, getRunContextRefs, INSTRUCTIONS_FIELD } from '#libs/session';
import type { RunLease } from './run-lease.js';

/** Reads what a run keeps beside its log. Each read returns new objects, so that no call sees another's changes. */
export class PrivateContextReader {
  constructor(
    private readonly lease: RunLease,
    private readonly repository: PrivateValueRepository,
  ) {}

  /** Those that an earlier owner of the run computed. */
  async readInstructions(): Promise<string | undefined> {
    const { run, session } = this.lease;
    return run.hasInstructions && this.readValue(session.key, INSTRUCTIONS_FIELD);
  }

  async readContexts(): Promise<PrivateContexts> {
    const { key, state } = this.lease.session;
    const refs = getRunContextRefs(state);
    if (!refs) return { context: undefined, contexts: [] };
    const values = await Promise.all(
      refs.map(async ({ messageId, depth = 0 }) => {
        const ancestorKey = getRootKey(key, (state.parent?.depth ?? 0) - depth);
        return messageId && this.readValue(ancestorKey, getContextField(messageId));
      }),
    );
    const contexts = refs.flatMap(({ sender }, index) => {
      const value = values[index];
      return value ? [{ sender, context: JSON.parse(value) as unknown }] : [];
    });
    return { context: refs.length === 1 ? contexts[0]?.context : undefined, contexts };
  }

  private readValue(sessionKey: string, field: string): Promise<string | undefined> {
    return retryWhileRefused(() => this.repository.readValue(sessionKey, field), this.lease.signal);
  }
}
