import { addAbortListener } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { logger } from '#libs/common/logger';
import type { AgentConfig } from '#libs/config';
import { allowsTool, RETRY_HINT, SHELL_TOOL_NAME, type SavedThread, type ThreadStore } from '#libs/session';
import type { ModelEndpoint } from '../../admission.js';
import type { CallTarget, RetryPolicy } from '../../model-caller.js';
import { ContextOverflowError, RejectedHistoryError } from '../../models/model.js';
import type { Run } from '../../run.js';
import { RunFailedError, type Runtime } from '../../runtime.js';
import { executeWithPermits, type LoopPermits } from '../../stepwise-caller.js';
import { raceWithAbort } from '../../race-with-abort.js';
import { AppServerExitedError, type AppServer } from './app-server.js';
import { createCallTarget } from './call-target.js';
import { findRepairs, type ThreadRepair } from './thread-repair.js';
import { ThreadSynchronizer } from './thread-synchronizer.js';
import type { ThreadStartParams } from './generated.js';
import type { UserEntry } from './items.js';
import { launchAppServer } from './launch.js';
import { buildThreadSettings } from './settings.js';
import { runCompaction, runReview } from './tasks.js';
import { Thread } from './thread.js';
import { Turn } from './turn.js';
import { addWorkspaceInstructions } from './workspace-instructions.js';

const MAX_SERVER_CRASHES = 3;
/** It has no version, so the next save replaces the saved thread. */
const EMPTY_THREAD: SavedThread = { parts: [], isContinuation: false };
/** A thread that stays loaded is not sent again, and keeps the key of its prompt cache. */
const IDLE_THREAD_CACHE_OPTIONS = { max: 256, ttl: 600_000, ttlAutopurge: true };

interface AttemptOptions {
  /** Set after a rejection, to build the thread from the log. */
  repair?: ThreadRepair;
  /** Set after a context overflow, to compact the thread and leave the run open. */
  isCompactionOnly?: boolean;
}

/** Runs an agent on Codex's app-server: one process for all its sessions, started again if it dies. */
export class CodexRuntime implements Runtime {
  readonly endpoints: ModelEndpoint[];
  private readonly target: CallTarget;
  private pendingRestart?: Promise<AppServer>;
  private readonly idleThreads = new LRUCache<string, ThreadSynchronizer>({
    ...IDLE_THREAD_CACHE_OPTIONS,
    dispose: ({ thread }, _key, reason) => reason !== 'delete' && void thread.discardThread(),
  });

  private constructor(
    private readonly agent: AgentConfig,
    private readonly retryPolicy: RetryPolicy,
    private server: AppServer,
  ) {
    this.target = createCallTarget(agent);
    this.endpoints = [this.target.endpoint];
  }

  static async startRuntime(agent: AgentConfig, retryPolicy: RetryPolicy): Promise<CodexRuntime> {
    return new CodexRuntime(agent, retryPolicy, await launchAppServer(agent));
  }

  /** A thread that the model rejects is repaired, and one that overflows is compacted once. */
  async executeRun(run: Run): Promise<void> {
    const store = run.history.openThread();
    let repairs: ThreadRepair[] | undefined;
    let repair: ThreadRepair | undefined;
    let canCompact = !run.task;
    for (;;) {
      try {
        return await this.executeAttempts(run, store, { repair });
      } catch (error) {
        if (error instanceof ContextOverflowError && canCompact) {
          await this.executeAttempts(run, store, { repair, isCompactionOnly: true });
          canCompact = false;
          repair = undefined;
          continue;
        }
        if (!(error instanceof RejectedHistoryError) || run.task?.name === 'review') throw error;
        repairs ??= await findRepairs(await run.history.getEntries(), store);
        repair = repairs.shift();
        if (!repair) throw error;
        logger.warn(
          { session: run.sessionKey, providerError: error.providerError },
          'Rebuilding a rejected Codex thread',
        );
      }
    }
  }

  async close(): Promise<void> {
    await this.pendingRestart?.catch(() => {});
    await this.server.close();
    this.idleThreads.clear();
  }

  /** Attempts the run again after a transient error, and after a crash of the app-server. */
  private async executeAttempts(run: Run, store: ThreadStore, options: AttemptOptions): Promise<void> {
    for (let crashCount = 1; ; crashCount++) {
      try {
        return await executeWithPermits(run, this.target, this.retryPolicy, (permits) =>
          this.attemptRun(run, store, permits, options),
        );
      } catch (error) {
        if (!(error instanceof AppServerExitedError)) throw error;
        if (crashCount === MAX_SERVER_CRASHES)
          throw new RunFailedError(`This run was given up, because Codex kept crashing. ${RETRY_HINT}.`, 'crash-limit');
      }
    }
  }

  private async attemptRun(
    run: Run,
    store: ThreadStore,
    permits: LoopPermits,
    { repair, isCompactionOnly }: AttemptOptions,
  ): Promise<void> {
    const { task, signal, sessionKey } = run;
    const workspace = allowsTool(run.grant, SHELL_TOOL_NAME) ? this.agent.runtime.workspace : undefined;
    const instructions = await addWorkspaceInstructions(this.agent.instructions, workspace);
    const settings = buildThreadSettings(run.tools, instructions, workspace, run.instructions);
    const history = await run.history.getEntries();
    const lastEntry = history.at(-1);

    if (task?.name === 'review') {
      // The reviewer reads no history, and its findings reach the session's thread through the log.
      const thread = await this.startThread(settings, signal);
      const findings = await runReview(thread, task.instructions, signal, permits).finally(() =>
        thread.discardThread(),
      );
      run.steps.recordMessage({ ...findings, model: thread.model });
      await run.steps.completeTurn();
      return;
    }
    if (!lastEntry) return run.finishRun('There is nothing to compact.');
    // It was resumed between its reply and its end.
    if (!task && !isCompactionOnly && lastEntry.role === 'assistant') return run.finishRun();

    const { synchronizer, saved } = repair
      ? { synchronizer: new ThreadSynchronizer(await this.startThread(settings, signal)), saved: EMPTY_THREAD }
      : await this.acquireThread(run, store, settings);
    const isCompaction = !!task || !!isCompactionOnly;
    const { thread } = synchronizer;
    let isReusable = false;
    try {
      using _abortListener = addAbortListener(signal, () => void thread.discardThread());
      const input = await raceWithAbort(
        synchronizer.injectMissingItems(saved, repair?.(history) ?? history, run, !isCompaction),
        signal,
      );
      if (isCompaction) await runCompaction(synchronizer, store, run, permits);
      isReusable = isCompaction || (await runTurnsUntilAnswered(synchronizer, input, run, store, permits));
    } finally {
      if (isReusable && !signal.aborted) this.idleThreads.set(sessionKey, synchronizer);
      else await thread.discardThread();
    }
    if (!isCompactionOnly) await run.finishRun(task && 'Compacted the conversation.');
  }

  /** Returns the session's idle thread if it is reusable, or else a new one, with the saved parts that it lacks. */
  private async acquireThread(
    { sessionKey, signal }: Run,
    store: ThreadStore,
    settings: ThreadStartParams,
  ): Promise<{ synchronizer: ThreadSynchronizer; saved: SavedThread }> {
    const cached = this.idleThreads.get(sessionKey);
    this.idleThreads.delete(sessionKey);
    const isCompatible = cached?.thread.server.isAlive && isDeepStrictEqual(cached.thread.settings, settings);
    const saved = await store.readParts(isCompatible ? cached.version : undefined).catch((error: unknown) => {
      void cached?.thread.discardThread();
      throw error;
    });
    if (cached && saved.isContinuation) return { synchronizer: cached, saved };
    void cached?.thread.discardThread();
    return { synchronizer: new ThreadSynchronizer(await this.startThread(settings, signal)), saved };
  }

  private async startThread(settings: ThreadStartParams, signal: AbortSignal): Promise<Thread> {
    const pendingThread = this.getRunningServer().then((server) => Thread.startThread(server, settings));
    return raceWithAbort(pendingThread, signal).catch((error: unknown) => {
      pendingThread.then((thread) => thread.discardThread()).catch(() => {});
      throw error;
    });
  }

  private async getRunningServer(): Promise<AppServer> {
    if (this.server.isAlive) return this.server;
    return (this.pendingRestart ??= this.restartServer().finally(() => (this.pendingRestart = undefined)));
  }

  private async restartServer(): Promise<AppServer> {
    logger.warn('The Codex app-server has exited; starting another');
    return (this.server = await launchAppServer(this.agent));
  }
}

/** Runs turns until all accepted steering is answered. Resolves to whether the thread is reusable. */
async function runTurnsUntilAnswered(
  synchronizer: ThreadSynchronizer,
  input: UserEntry[],
  run: Run,
  store: ThreadStore,
  permits: LoopPermits,
): Promise<boolean> {
  const { hasUnansweredSteering, hasUnacknowledgedSteering } = await new Turn(
    synchronizer,
    run,
    store,
    permits,
  ).runTurn(input);
  if (!hasUnansweredSteering) return !hasUnacknowledgedSteering;
  return (await runTurnsUntilAnswered(synchronizer, [], run, store, permits)) && !hasUnacknowledgedSteering;
}
