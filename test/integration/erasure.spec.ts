import { randomUUID } from 'node:crypto';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { logger } from '#libs/common/logger';
import { getSessionKeys } from '#libs/event-store';
import { RetentionModule, RetentionSchedulerModule, RetentionService } from '#libs/retention';
import { DEFAULT_SETTINGS } from '#libs/session';
import { ArchiveService } from '../../libs/retention/src/archive/archive.service.ts';
import { getFilePrefix } from '../../libs/retention/src/archive/blob-store.ts';
import { DirectoryBlobStore } from '../../libs/retention/src/archive/directory-blob-store.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };

let server: RedisServer;
let directory: string;
let deployment: Deployment, otherDeployment: Deployment;

type Deployment = Awaited<ReturnType<typeof openDeployment>>;

async function openDeployment(database: number) {
  const options = { config: { archive: { directory } }, imports: [RetentionModule] };
  const opened = await openEventStore(`${server.url}/${database}`, options);
  const getSession = (key: string) => opened.eventStore.getSession(key);
  return {
    ...opened,
    postMessage: (key: string, id: string) =>
      getSession(key).executeCommand({ type: 'receive', message: { id, text: '/status' }, policy }),
    archiveSession: (key: string) => opened.app.get(ArchiveService).archiveSession(key, getSession(key).version),
    eraseSession: (key: string) => opened.app.get(RetentionService).eraseSession(key),
    getFirstMessageId: async (key: string) => (await opened.queries.getEvents(key, 0, 1))[0]?.messageId,
  };
}

const listFiles = async (key: string): Promise<string[]> =>
  (await DirectoryBlobStore.openDirectory(directory)).listFiles(getFilePrefix(key));

/** Archives a new session under a file name of 0.1.0, which has no deployment id. */
async function createLegacyArchive(owner: Deployment, key: string, messageId: string): Promise<string> {
  await owner.postMessage(key, messageId);
  await owner.archiveSession(key);
  const { archiveFile } = await owner.archiveRepository.locateSession(key);
  const legacyFile = `${getFilePrefix(key)}-${randomUUID()}.ndjson.gz`;
  await rename(join(directory, archiveFile), join(directory, legacyFile));
  await owner.redis.commands.hset(getSessionKeys(key).meta, 'archived', legacyFile);
  return legacyFile;
}

/** Leaves a file that Redis has no record of. */
async function crashAfterUpload(key: string): Promise<void> {
  jest.spyOn(deployment.archiveRepository, 'archiveSession').mockRejectedValueOnce(new Error('crash'));
  await expect(deployment.archiveSession(key)).rejects.toThrow('crash');
}

beforeAll(async () => {
  logger.level = 'silent';
  [server, directory] = await Promise.all([RedisServer.start(), mkdtemp(join(tmpdir(), 'steerq-archive-'))]);
  [deployment, otherDeployment] = await Promise.all([openDeployment(0), openDeployment(1)]);
});
afterEach(() => jest.restoreAllMocks());
afterAll(async () => {
  await Promise.all([deployment.close(), otherDeployment.close()]);
  await Promise.all([server.stop(), rm(directory, { recursive: true })]);
});

test('an erasure is confirmed although its key is reused at once', async () => {
  await deployment.postMessage('reused', 'old');
  await deployment.archiveSession('reused');
  const { durability, commands } = deployment.redis;
  jest.spyOn(durability, 'isDurable').mockImplementation(async (write) => {
    if (!(await deployment.archiveRepository.locateSession('reused'))) await deployment.postMessage('reused', 'new');
    return write.isApplied(commands);
  });

  await deployment.eraseSession('reused');

  expect([await deployment.getFirstMessageId('reused'), await listFiles('reused')]).toEqual(['new', []]);
});

test('a server that lacks both the last commit and the erasure does not confirm it', async () => {
  await deployment.postMessage('lagging', 'A');
  await otherDeployment.postMessage('lagging', 'A');
  const confirmations: boolean[] = [];
  jest.spyOn(deployment.redis, 'waitUntilDurable').mockImplementation(async (write) => {
    confirmations.push(await write.isApplied(otherDeployment.redis.commands));
  });

  await deployment.eraseSession('lagging');

  expect(confirmations).toEqual([false]);
});

test("erasing leaves another deployment's file in a shared directory", async () => {
  for (const [index, owner] of [deployment, otherDeployment].entries()) {
    await owner.postMessage('shared', `message-${index}`);
    await owner.archiveSession('shared');
  }

  await deployment.eraseSession('shared');

  expect(await listFiles('shared')).toHaveLength(1);
  await expect(deployment.eraseSession('shared')).rejects.toMatchObject({ code: 'not-found' });
  expect(await otherDeployment.getFirstMessageId('shared')).toBe('message-1');
});

test('a file of 0.1.0 is erased only by its own deployment, on a retry too', async () => {
  await createLegacyArchive(deployment, 'legacy', 'own');
  const otherFile = await createLegacyArchive(otherDeployment, 'legacy', 'other');
  jest.spyOn(DirectoryBlobStore.prototype, 'deleteFile').mockRejectedValueOnce(new Error('EIO'));
  await expect(deployment.eraseSession('legacy')).rejects.toThrow('archive cannot be used');

  await deployment.eraseSession('legacy');

  expect(await listFiles('legacy')).toEqual([otherFile]);
  expect(await otherDeployment.getFirstMessageId('legacy')).toBe('other');
});

test('archiving and erasing work at maxmemory, where they free memory', async () => {
  await using newDeployment = await openDeployment(2);
  await newDeployment.postMessage('full', 'A');
  await server.call('CONFIG', 'SET', 'maxmemory', 1);
  await using _restore = { [Symbol.asyncDispose]: () => server.call('CONFIG', 'SET', 'maxmemory', 0) };

  await newDeployment.archiveSession('full');
  await newDeployment.eraseSession('full');

  expect(await listFiles('full')).toEqual([]);
});

test('expiry deletes a file that a crash left unrecorded', async () => {
  await deployment.postMessage('expired', 'A');
  await crashAfterUpload('expired');

  await using _worker = await openEventStore(server.url, {
    config: { archive: { directory }, expiry: { afterIdleMs: 1000 } },
    imports: [RetentionSchedulerModule],
  });

  await waitUntil(async () => (await listFiles('expired')).length === 0);
  expect(await deployment.archiveRepository.locateSession('expired')).toBeUndefined();
});
