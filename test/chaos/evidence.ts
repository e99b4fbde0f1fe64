import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Cluster } from '../support/index.ts';
import type { Report } from './report.ts';

/** Writes what is needed to explain a violation, because no run can be repeated exactly. */
export async function writeEvidence(directory: string, report: Report, cluster: Cluster): Promise<void> {
  const writeJson = (name: string, value: unknown) =>
    writeFile(join(directory, `${name}.json`), JSON.stringify(value, convertMap, 1));

  await mkdir(directory, { recursive: true });
  await writeJson('violations', report.violations);
  await writeJson('faults', report.faults);
  await writeJson('summaries', report.summaries);
  for (const session of report.failedSessions) await writeJson(session.record.key, session);
  for (const { role, steerq } of cluster.processes)
    await writeFile(join(directory, `${role}-${steerq.pid}.log`), steerq.output);
}

const convertMap = (_key: string, value: unknown): unknown =>
  value instanceof Map ? Object.fromEntries(value) : value;
