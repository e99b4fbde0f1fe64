import type { SessionHandle } from '#libs/event-store';

/** Claims an idle session in this process, without a job. Provided only where the process is also a worker. */
export abstract class LocalRunStarter {
  /**
   * Returns the claim if one was made, which resolves once it is decided and never rejects.
   * It is enqueued synchronously, so it shares a commit with this tick's commands.
   */
  abstract tryClaimLocally(session: SessionHandle): Promise<SessionHandle> | undefined;
}
