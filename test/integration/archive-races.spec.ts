// Races between archiving or restoring a session and another process's writes.
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { DuplicateMessageError, getSessionKeys } from '#libs/event-store';
import { DEFAULT_SETTINGS, type Command } from '#libs/session';
import { RetentionSchedulerModule } from '#libs/retention';
import { ArchiveService } from '../../libs/retention/src/archive/archive.service.ts';
import { getFilePrefix } from '../../libs/retention/src/archive/blob-store.ts';
import { DirectoryBlobStore } from '../../libs/retention/src/archive/directory-blob-store.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
const createStatusCommand = (id: string): Command => ({ type: 'receive', message: { id, text: '/status' }, policy });

let server: RedisServer;
let directory: string;
let processA, processB, processWithoutArchive;

async function openProcess() {
  const opened = await openEventStore(server.url, { config: { archive: { directory } } });
  const archive = opened.app.get(ArchiveService);
  return {
    ...opened,
    archive,
    postMessage: (key, id) => opened.eventStore.getSession(key).executeCommand(createStatusCommand(id)),
    archiveSession: async (key) =>
      archive.archiveSession(key, (await opened.archiveRepository.locateSession(key))!.version),
  };
}

/** Runs `concurrentAction` between the blob store's next `method` and the script that follows it. */
function interceptAfter(method: 'putFile' | 'getFile', concurrentAction: () => Promise<unknown>) {
  const original = DirectoryBlobStore.prototype[method];
  jest.spyOn(DirectoryBlobStore.prototype, method).mockImplementationOnce(async function (...args) {
    const result = await original.apply(this, args);
    await concurrentAction();
    return result;
  });
}

const getMessageIds = async (key) =>
  (await processA.queries.getEvents(key, 0, 100)).flatMap(({ type, messageId }) =>
    type === 'message.received' ? messageId : [],
  );
const getDiscardedFiles = (key) => server.call('SMEMBERS', getSessionKeys(key).shard.discardedFilesKey);

beforeAll(async () => {
  [server, directory] = await Promise.all([RedisServer.start(), mkdtemp(join(tmpdir(), 'steerq-archive-'))]);
  [processA, processB, processWithoutArchive] = await Promise.all([
    openProcess(),
    openProcess(),
    openEventStore(server.url),
  ]);
});
afterEach(() => jest.restoreAllMocks());
afterAll(async () => {
  for (const opened of [processA, processB, processWithoutArchive]) await opened.close();
  await Promise.all([server.stop(), rm(directory, { recursive: true })]);
});

it('keeps a message that arrives during the upload, and discards the file', async () => {
  await processA.postMessage('upload', 'A');
  interceptAfter('putFile', () => processB.postMessage('upload', 'B'));
  await processA.archiveSession('upload');

  expect((await processA.archiveRepository.locateSession('upload')).archiveFile).toBeUndefined();
  expect(await getMessageIds('upload')).toEqual(['A', 'B']);
  expect(await getDiscardedFiles('upload')).toEqual(await processA.archive.listFiles('upload'));
});

it('does not let a slow download replace a newer archive', async () => {
  await processA.postMessage('download', 'A');
  await processA.archiveSession('download');
  interceptAfter('getFile', () =>
    processB.postMessage('download', 'B').then(() => processB.archiveSession('download')),
  );

  await processA.postMessage('download', 'C');
  expect(await getMessageIds('download')).toEqual(['A', 'B', 'C']);
});

it('does not restore a session that was erased during the download', async () => {
  await processA.postMessage('erased', 'A');
  await processA.archiveSession('erased');
  interceptAfter('getFile', async () =>
    processB.archiveRepository.eraseSession(
      'erased',
      (await processB.archiveRepository.locateSession('erased')).version,
    ),
  );

  expect((await processA.postMessage('erased', 'B'))[0].seq).toBe(1);
  expect(await getMessageIds('erased')).toEqual(['B']);
});

it('rejects a duplicate id in a process that has never loaded the session', async () => {
  await processA.postMessage('repeat', 'A');
  await processA.archiveSession('repeat');
  await expect(
    processB.eventStore.getSession('repeat').executeWithTimeout(createStatusCommand('A'), { uniqueId: 'A' }),
  ).rejects.toBeInstanceOf(DuplicateMessageError);
});

it('never recreates an archived session in a process that has no archive', async () => {
  await processA.postMessage('bare', 'A');
  await processA.archiveSession('bare');
  const expectedMessage = 'The session is in the archive, and this process has no `archive` configured.';
  await expect(
    processWithoutArchive.eventStore.getSession('bare').executeWithTimeout(createStatusCommand('B')),
  ).rejects.toThrow(expectedMessage);
  await expect(processWithoutArchive.queries.getEvents('bare', 0, 10)).rejects.toThrow(expectedMessage);
});

it('names a file by a digest, whatever its key', async () => {
  const key = '../../outside';
  await processA.postMessage(key, 'A');
  await processA.archiveSession(key);
  expect(await readdir(join(directory, getFilePrefix(key).slice(0, 3)))).toEqual([
    expect.stringMatching(/^[\da-f-]+\.ndjson\.gz$/),
  ]);
});

test('sessions that cannot be archived and a file that cannot be deleted do not block their shard', async () => {
  const { shard } = getSessionKeys('healthy');
  const brokenKeys = Array.from({ length: 2000 }, (_, index) => `broken-${index}`)
    .filter((key) => getSessionKeys(key).shard === shard)
    .slice(0, 16);
  for (const key of [...brokenKeys, 'healthy']) await processA.postMessage(key, 'm');
  await processA.redis.commands.sadd(shard.discardedFilesKey, 'undeletable');
  using _deleteFile = jest.spyOn(DirectoryBlobStore.prototype, 'deleteFile').mockRejectedValue(new Error('EPERM'));
  const putFile = Reflect.get(DirectoryBlobStore.prototype, 'putFile');
  using _putFile = jest.spyOn(DirectoryBlobStore.prototype, 'putFile').mockImplementation(function (file, bytes) {
    const isBroken = brokenKeys.some((key) => file.startsWith(getFilePrefix(key)));
    return isBroken ? Promise.reject(new Error('EIO')) : putFile.call(this, file, bytes);
  });
  await using worker = await openEventStore(server.url, {
    config: { archive: { directory, afterIdleMs: 1000 } },
    imports: [RetentionSchedulerModule],
  });

  const isArchived = async (key) => !!(await worker.archiveRepository.locateSession(key)).archiveFile;
  await waitUntil(() => isArchived('healthy'));
  expect(await isArchived(brokenKeys[0])).toBe(false);
});
