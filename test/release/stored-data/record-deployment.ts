// Records a whole deployment: Redis's RDB file, the archive, export files, and a manifest of the API's responses.
import assert from 'node:assert/strict';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getBody, waitUntil } from '../../support/index.ts';
import { Deployment } from './deployment.ts';
import { FEATURE_ARCHIVE_SCENARIOS, FEATURE_EXPORT_SCENARIOS, FEATURE_SCENARIOS } from './feature-scenarios.ts';
import { ARCHIVE_DIRECTORY, EXPORT_DIRECTORY, getHistory, RDB_FILE, writeManifest } from './recording.ts';
import type { Manifest, RecordedSession } from './recording.ts';
import { ARCHIVE_SCENARIOS, EXPORT_SCENARIOS, REDIS_SCENARIOS, SNAPSHOT_SCENARIOS, SNAPSHOT_SEQ } from './scenarios.ts';
import type { Scenario } from './scenarios.ts';

/** The RDB version of Redis 7.0, the oldest supported server. A server cannot load a later version than its own. */
const RDB_HEADER = 'REDIS0010';

const ARCHIVED_SCENARIOS = { ...ARCHIVE_SCENARIOS, ...FEATURE_ARCHIVE_SCENARIOS };
const EXPORTED_SCENARIOS = { ...EXPORT_SCENARIOS, ...FEATURE_EXPORT_SCENARIOS };

async function readSession(deployment: Deployment, key: string): Promise<RecordedSession> {
  const session = deployment.getSession(key);
  const lastRequest = session.model.all.at(-1);
  return {
    view: (await session.getView())!,
    events: await session.getEvents(),
    history: lastRequest ? getHistory(lastRequest) : [],
    webhookIds: deployment.getWebhookRequests(key).map(({ id }) => id),
  };
}

/** The result includes the child sessions of open tasks. */
async function runScenarios(deployment: Deployment, scenarios: Record<string, Scenario>) {
  const sessions: Manifest['sessions'] = {};
  for (const [key, runScenario] of Object.entries(scenarios)) {
    await runScenario(deployment.getSession(key), deployment);
    sessions[key] = await readSession(deployment, key);
    for (const { sessionKey } of await deployment.client.session(key).listTasks())
      sessions[sessionKey] = await readSession(deployment, sessionKey);
  }
  return sessions;
}

async function exportAndEraseSessions({ api }: Deployment, exportDirectory: string): Promise<void> {
  await mkdir(exportDirectory);
  for (const key of Object.keys(EXPORTED_SCENARIOS)) {
    const response = await fetch(`${api.getNextUrl()}/v1/sessions/${key}/export`);
    assert.equal(response.status, 200, `Unexpected status for the export of "${key}".`);
    await writeFile(join(exportDirectory, `${key}.ndjson`), Buffer.from(await response.arrayBuffer()));
    getBody(await api.sendRequest('DELETE', `/v1/sessions/${key}`), 200);
  }
}

/** Jobs are written after the commits that they follow from. */
async function waitForJobs(deployment: Deployment): Promise<void> {
  const waitForJobNames = (queueName: string, status: 'delayed' | 'failed', expectedNames: string[]) =>
    waitUntil(
      async () => {
        const jobs = await deployment.listJobs(queueName, status);
        return expectedNames.every((expectedName) => jobs.some(({ name }) => name === expectedName));
      },
      { description: `${status} jobs named ${expectedNames.join(', ')} in queue "${queueName}"` },
    );
  await waitForJobNames('sessions', 'delayed', ['followup', 'collect', 'approval']);
  await waitForJobNames('deliveries.webhook', 'delayed', ['reply', 'approval']);
  await waitForJobNames('deliveries.webhook', 'failed', ['reply']);
}

async function assertSnapshotsAreLoadable({ redis }: Deployment): Promise<void> {
  for (const key of Object.keys(SNAPSHOT_SCENARIOS)) {
    const [metaKey] = (await redis.call('KEYS', `steerq:*:meta:${key}`)) as [string];
    const snapshotSeq = Number.parseInt(String(await redis.call('HGET', metaKey, 'snapshotId')));
    assert(
      snapshotSeq > SNAPSHOT_SEQ,
      `Expected a snapshot of "${key}" after seq ${SNAPSHOT_SEQ}, got ${snapshotSeq}.`,
    );
  }
}

async function readFeedCursor({ client }: Deployment): Promise<string> {
  let page = await client.events();
  while (page.hasMore) page = await client.events({ cursor: page.cursor });
  return page.cursor;
}

/** Keys expire by Redis's clock, so they would make the fixture depend on its age. Only failed messages' contexts are data. */
async function removeExpiries({ redis }: Deployment): Promise<void> {
  for (const key of (await redis.call('KEYS', '*')) as string[]) {
    if (Number(await redis.call('PTTL', key)) >= 0)
      await redis.call(key.includes(':failed-private:') ? 'PERSIST' : 'DEL', key);
  }
}

async function saveRdbFile({ redis, dataDirectory }: Deployment, outputFile: string): Promise<void> {
  await redis.call('SAVE');
  const bytes = await readFile(join(dataDirectory, RDB_FILE));
  const header = bytes.toString('latin1', 0, RDB_HEADER.length);
  assert.equal(header, RDB_HEADER, `Expected RDB header ${RDB_HEADER}, got ${header}. Put Redis 7.0 first on PATH.`);
  await writeFile(outputFile, bytes);
}

/** Rejects if `outputDirectory` exists. */
export async function recordDeployment(outputDirectory: string): Promise<void> {
  await mkdir(outputDirectory);
  const deployment = new Deployment();
  await deployment.startServers();
  try {
    // The first process archives every idle session, so the other sessions need a second process.
    await deployment.startService({ archiveAfterIdleMs: 1000 });
    const sessions = await runScenarios(deployment, ARCHIVED_SCENARIOS);
    await waitUntil(
      async () => (await deployment.listArchivedKeys()).length === Object.keys(ARCHIVED_SCENARIOS).length,
    );
    await deployment.service!.terminate();

    await deployment.startService();
    await deployment.getSession('session-restored').getView();
    const scenarios = { ...EXPORTED_SCENARIOS, ...SNAPSHOT_SCENARIOS, ...REDIS_SCENARIOS };
    Object.assign(sessions, await runScenarios(deployment, scenarios));
    const feedCursor = await readFeedCursor(deployment);
    Object.assign(sessions, await runScenarios(deployment, FEATURE_SCENARIOS));
    await exportAndEraseSessions(deployment, join(outputDirectory, EXPORT_DIRECTORY));
    await waitForJobs(deployment);
    await deployment.service!.kill();

    assert.deepEqual(deployment.modelViolations, []);
    await assertSnapshotsAreLoadable(deployment);
    await removeExpiries(deployment);
    await saveRdbFile(deployment, join(outputDirectory, RDB_FILE));
    await cp(join(deployment.dataDirectory, ARCHIVE_DIRECTORY), join(outputDirectory, ARCHIVE_DIRECTORY), {
      recursive: true,
    });
    await writeManifest(outputDirectory, { recordedAt: Date.now(), sessions, feedCursor });
  } finally {
    await deployment.stop();
  }
}
