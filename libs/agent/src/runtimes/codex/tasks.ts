import { addUsage, type AssistantMessage, type ThreadStore, type Usage } from '#libs/session';
import type { Run } from '../../run.js';
import type { LoopPermits } from '../../stepwise-caller.js';
import type { ThreadSynchronizer } from './thread-synchronizer.js';
import type { ReviewTarget } from './generated.js';
import { convertUsage } from './items.js';
import type { Thread, TurnMessages } from './thread.js';

/** The reviewer's findings. Without instructions it reviews the workspace's uncommitted changes. */
export function runReview(
  thread: Thread,
  instructions: string | undefined,
  signal: AbortSignal,
  permits: LoopPermits,
): Promise<AssistantMessage> {
  const target: ReviewTarget = instructions ? { type: 'custom', instructions } : { type: 'uncommittedChanges' };
  return collectTaskResult(thread, thread.startReview(target, signal), permits);
}

export async function runCompaction(
  synchronizer: ThreadSynchronizer,
  store: ThreadStore,
  { steps, signal }: Run,
  permits: LoopPermits,
): Promise<void> {
  const { thread } = synchronizer;
  const { usage } = await collectTaskResult(thread, thread.startCompaction(signal), permits);
  if (usage) steps.recordUsage(usage, thread.model);
  await steps.flushSteps();
  await synchronizer.saveFullThread(store);
}

async function collectTaskResult(
  { server }: Thread,
  messages: TurnMessages,
  permits: LoopPermits,
): Promise<AssistantMessage> {
  let text = '';
  let usage: Usage | undefined;
  for await (const message of messages) {
    const { method, params } = message;
    // A task gets none of the configured tools, and no more than its sandbox allows.
    if ('id' in message) server.sendResponse(message.id, { decision: 'decline' });
    const responseUsage = method === 'rawResponse/completed' && convertUsage(params.usage);
    if (method === 'rawResponse/completed') permits.reportResponse(responseUsage || undefined);
    if (responseUsage) usage = addUsage(usage, responseUsage);
    if (method === 'item/completed' && params.item.type === 'exitedReviewMode') text = params.item.review;
  }
  // Codex does not announce every response of a task.
  if (!usage) permits.reportResponse();
  return { text, toolCalls: [], usage };
}
