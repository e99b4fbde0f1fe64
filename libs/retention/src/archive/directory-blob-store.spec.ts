import { mkdtempDisposable, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DirectoryBlobStore } from './directory-blob-store.js';

test('only its user can read the archive', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'steerq-archive-'));
  const store = await DirectoryBlobStore.openDirectory(join(directory.path, 'archive'));
  await store.putFile('abc/session', Buffer.from('private'));

  const paths = ['archive', 'archive/abc', 'archive/abc/session'];
  const modes = await Promise.all(paths.map(async (path) => (await stat(join(directory.path, path))).mode & 0o777));
  expect(modes).toEqual([0o700, 0o700, 0o600]);
});
