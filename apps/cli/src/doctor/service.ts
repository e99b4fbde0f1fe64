import { SteerqError } from '#libs/client';
import { pluralize } from '#libs/session';
import { createClient, getErrorHint } from '../remote.js';
import { createFailResult, createOkResult, createWarnResult, type CheckResult } from './finding.js';

export async function checkService(url: string): Promise<CheckResult> {
  try {
    const { workers, backlog } = await createClient(url).stats();
    if (workers.length === 0)
      return createFailResult(
        'No worker is alive, so messages only wait.',
        'Start `steerq serve --role worker` on the same Redis.',
      );
    const workerSummary = `It has ${pluralize(workers.length, 'worker')}`;
    if (backlog.sessions === 0) return createOkResult(`${workerSummary} and no backlog.`);
    return createWarnResult(
      `${workerSummary} and a backlog of ${pluralize(backlog.sessions, 'session')}.`,
      'Add workers, or raise worker.concurrency.',
    );
  } catch (error) {
    if (!(error instanceof SteerqError)) throw error;
    return createFailResult(
      error.message,
      getErrorHint(error) ?? 'Name a process of the api or all role, and use the operator token.',
    );
  }
}
