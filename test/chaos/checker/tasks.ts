import type { EventOf, SessionEvent } from '#libs/session';
import { TOOLS, type SessionRecord } from '../records.ts';
import { filterEvents, type Violations } from './violation.ts';

/** Checks that each task ends once, as its executions imply, and that its result enters the mailbox exactly once. */
export function* checkTasks({ executions }: SessionRecord, log: SessionEvent[]): Violations {
  for (const start of filterEvents(log, 'task.started')) {
    const { taskId, callId, name, runId } = start;
    const taskEvents = log.filter((event) => 'taskId' in event && event.taskId === taskId);
    const ends = filterEvents(taskEvents, 'task.ended');
    const results = filterEvents(taskEvents, 'message.received');
    const [end, result] = [ends[0], results[0]];
    if (!end) {
      yield ['stuck', `task ${taskId} never ended`];
      continue;
    }
    const expectedResultCount = end.outcome === 'cancelled' ? 0 : 1;
    if (ends.length > 1 || results.length > expectedResultCount)
      yield ['twice', `task ${taskId} has ${ends.length} ends and ${results.length} results`];
    if (results.length < expectedResultCount) yield ['lost', `the result of task ${taskId} is not in the log`];

    const run = filterEvents(log, 'run.started').find((event) => event.runId === runId);
    if (result && JSON.stringify(result.route) !== JSON.stringify(run?.route))
      yield ['wrong route', `the result of task ${taskId} is not on the route that started it`];

    const wasExecuted = executions.some((execution) => execution.callId === callId);
    const isValidByOutcome: Partial<Record<EventOf<'task.ended'>['outcome'], boolean>> = {
      ok: wasExecuted && (result?.text.endsWith(`\nresult of ${callId}`) ?? true),
      error: wasExecuted,
      skipped: !wasExecuted,
      unknown: name !== TOOLS.idempotentTask,
      cancelled: filterEvents(log.slice(start.seq, end.seq), 'message.received').some(({ text }) => text === '/new'),
    };
    if (!isValidByOutcome[end.outcome])
      yield ['tool misrun', `task ${taskId} (${name}) is ${end.outcome} for no reason: ${result?.text}`];
  }
}
