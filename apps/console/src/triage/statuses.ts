import type { ListedSession, SessionStatus } from 'steerq/client';
import { describeDelayReason } from '#libs/session';

/** `tone` names a colour of the style sheet. */
export const STATUS_TEXTS: Record<SessionStatus, { title: string; tone: string; hint: string }> = {
  failed: { title: 'Failed', tone: 'failed', hint: 'A message got no answer' },
  approval: { title: 'Waiting for approval', tone: 'pending', hint: 'A tool call needs a decision' },
  paused: { title: 'Paused', tone: 'paused', hint: 'A person answers, not the agent' },
  undelivered: { title: 'Undelivered', tone: 'failed', hint: 'A reply has not reached its chat' },
  delayed: { title: 'Delayed', tone: 'pending', hint: 'A run waits for its model or tools' },
  running: { title: 'Running', tone: 'running', hint: 'A worker is executing a run' },
};

/** The statuses that have a cause. */
export const PROBLEM_STATUSES = ['delayed', 'failed', 'undelivered'] as const;
export type ProblemStatus = (typeof PROBLEM_STATUSES)[number];

export function describeCause(
  { delay, failed, undelivered }: ListedSession,
  status: ProblemStatus,
): string | undefined {
  if (status === 'failed') return failed && (failed.reason ?? 'The run failed.');
  if (status === 'undelivered') return undelivered?.reason;
  return delay && `Waiting, because ${describeDelayReason(delay.reason)}.`;
}
