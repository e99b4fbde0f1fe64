import {
  DEFAULT_TENANT,
  describeDelayReason,
  getDebounceDeadline,
  getDueDeliveries,
  truncateText,
  getNextRunTime,
  getTenant,
  getWaitReason,
  type RunState,
  type SessionState,
  type WaitingMessage,
} from '#libs/session';
import { formatCount, formatDuration, formatAuthor, formatRoute } from '../format.js';
import type { DeliveryItem, TimelineItem, MessageItem } from './timeline-items.js';

/** An item's title, and the `data-tone` value that selects its colour. */
export function describeItem(item: TimelineItem): { title: string; tone: string } {
  switch (item.kind) {
    case 'message': {
      const { mode = 'command' } = item.received;
      return { title: `${truncateText(formatAuthor(item.received), 40)}: ${truncateText(item.text, 80)}`, tone: mode };
    }
    case 'run': {
      const { task } = item.started;
      return { title: `Run ${item.number}${task ? ` (${task.name})` : ''}`, tone: item.ended?.outcome ?? 'running' };
    }
    case 'model':
      return { title: 'Model', tone: item.to && !item.response ? 'aborted' : 'model' };
    case 'tool':
      return { title: item.name, tone: item.result && item.result.outcome !== 'ok' ? item.result.outcome : 'tool' };
    case 'approval':
      return { title: `Approval of ${item.requested.name}`, tone: item.decided?.decision ?? 'pending' };
    case 'task': {
      const { name, input } = item.started;
      const outcome = item.ended?.outcome ?? 'running';
      return {
        title: `Task: ${'agent' in input ? `agent ${input.agent}` : name}`,
        tone: outcome === 'ok' ? 'completed' : outcome,
      };
    }
    case 'schedule':
      return { title: `Schedule ${item.schedule.id} ${item.action}`, tone: 'scheduled' };
    case 'delivery':
      return { title: `Delivery to ${formatRoute(item.queued.route)}`, tone: item.status };
    case 'boundary':
      return {
        title: `Boundary${item.steeredCount ? `: ${formatCount(item.steeredCount, 'message')} steered in` : ''}`,
        tone: 'steer',
      };
    case 'note':
      return { title: item.text, tone: 'note' };
    case 'reply':
      return { title: 'A person replied', tone: 'answered' };
  }
}

/** Whether the message started a run or was steered into one, and after how long. */
export function describeRunEntry({ taken, queuedAt, to }: MessageItem): string | undefined {
  if (!taken || !to) return undefined;
  return `${taken.isSteered ? 'Steered into' : 'Started'} run ${taken.runNumber} after ${formatDuration(to.at - queuedAt)}`;
}

export function describeWaitReason(message: WaitingMessage, state: SessionState, now: number): string {
  const { run } = state;
  const reason = getWaitReason(state, message);
  if (reason === 'paused') return 'Waits for a person: the session is paused';
  if (reason === 'transcription') return 'Waits for a voice note to be transcribed';
  if (message.offered) return 'On its way to the agent';
  if (reason === 'steering') return 'Joins the run at its next boundary';
  if (run) return 'Waits for this run to end';

  const dueAt = reason === 'debounce' ? getDebounceDeadline(state) : reason === 'priority' ? getNextRunTime(state)! : 0;
  if (dueAt > now) return `Due in ${formatDuration(dueAt - now)}`;
  return `Due now: waits for a worker${getTenant(state) === DEFAULT_TENANT ? '' : ", or for its tenant's turn"}`;
}

/** Why the run has no response from its model yet, if it has been delayed since the last one. */
export function describeDelay({ delay, abortReason }: RunState, now: number): string | undefined {
  if (!delay || abortReason) return undefined;
  const { reason, attemptCount, until, queued, expiresAt } = delay;
  const nextStep = queued ? 'It waits for its turn at the model.' : `Next attempt in ${formatDuration(until! - now)}.`;
  return [
    `Delayed for ${formatDuration(now - delay.since)}, because ${describeDelayReason(reason)}.`,
    attemptCount > 0 && `${formatCount(attemptCount, 'attempt')} failed.`,
    until !== undefined && (until > now ? nextStep : 'It waits for a worker.'),
    expiresAt !== undefined && `It gives up in ${formatDuration(expiresAt - now)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Why a delivery has failed or is still pending. */
export function describeDeliveryReason(
  { status, reason, queued }: DeliveryItem,
  state: SessionState,
): string | undefined {
  if (status !== 'pending') return reason;
  if (reason) return `It will be tried again. The first error: ${reason}`;
  return getDueDeliveries(state).some(({ seq }) => seq === queued.seq)
    ? `Waits for ${queued.via} to send it`
    : 'Waits for an earlier delivery to this route';
}

export const NO_OUTLET_TEXT =
  'No bot or webhook delivers to this route, so only an application that reads the session gets the reply.';
