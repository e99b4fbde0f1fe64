import type { SessionEvent } from '#libs/session';
import { TOOLS, type SessionRecord } from '../records.ts';
import { filterEvents, type Violations } from './violation.ts';

/** Checks that the recorded tool executions match `log` and the approval decisions. */
export function* checkTools({ executions, decisions }: SessionRecord, log: SessionEvent[]): Violations {
  const starts = filterEvents(log, 'tool.started');
  const loggedDecisions = new Map(
    filterEvents(log, 'approval.decided').map(({ callId, decision }) => [callId, decision]),
  );
  const taskCallIds = new Set(filterEvents(log, 'task.started').map(({ callId }) => callId));
  const countExecutions = (id: string) => executions.filter(({ callId }) => callId === id).length;

  for (const { callId, name } of executions) {
    const loggedStartCount = starts.filter((start) => start.callId === callId).length;
    if (countExecutions(callId) > getMaxExecutionCount(name, loggedStartCount)) {
      yield [
        'tool misrun',
        `${name} ${callId} ran ${countExecutions(callId)} times, and has ${loggedStartCount} starts in the log`,
      ];
    }
    if (
      name === TOOLS.needsApproval &&
      !(decisions.get(callId)?.approve && loggedDecisions.get(callId) === 'approved')
    ) {
      yield ['tool misrun', `${callId} ran without approval`];
    }
  }
  for (const { callId, result } of filterEvents(log, 'tool.finished')) {
    if (taskCallIds.has(callId)) continue;
    const wasExecuted = countExecutions(callId) > 0;
    const isValidByOutcome = {
      ok: wasExecuted && result.text === `result of ${callId}`,
      skipped: !wasExecuted,
      denied: !wasExecuted,
    };
    if (isValidByOutcome[result.outcome as keyof typeof isValidByOutcome] === false) {
      yield ['tool misrun', `${callId} ran ${countExecutions(callId)} times, and its result is "${result.text}"`];
    }
  }
  for (const [callId, { approve, confirmed }] of decisions) {
    if (confirmed && loggedDecisions.get(callId) !== (approve ? 'approved' : 'denied')) {
      yield ['lost', `the decision on ${callId} is not in the log`];
    }
  }
}

function getMaxExecutionCount(toolName: string, loggedStartCount: number): number {
  if (toolName === TOOLS.idempotent) return loggedStartCount;
  // Its further starts are in the log of its child session, which is erased when it ends.
  if (toolName === TOOLS.idempotentTask && loggedStartCount > 0) return Infinity;
  return Math.min(loggedStartCount, 1);
}
