// Records what this checkout stores, as the fixtures of its stored format N: the directory format-N, format-N-native.json
// and format-N-codex.json. Run it with `npm run record-fixtures`. Existing fixtures are kept unless --replace is given,
// which is only for a format that has not been released.
import { existsSync } from 'node:fs';
import { cp, mkdtempDisposable, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { LATEST_FORMAT } from '#libs/redis';
import { installSystemRedis, isOnPath } from '../../support/install-programs.ts';
import { recordDeployment } from './record-deployment.ts';
import { recordEventTypes } from './record-event-types.ts';

const fixtureName = `format-${LATEST_FORMAT}`;
const { values: flags } = parseArgs({ options: { replace: { type: 'boolean' } } });
if (existsSync(join(import.meta.dirname, fixtureName)) && !flags.replace) {
  console.error(
    `${fixtureName} exists. If that format has not been released, run: npm run record-fixtures -- --replace`,
  );
  process.exit(2);
}

// The RDB file must be that of Redis 7.0, which Debian 12 and Ubuntu 24.04 have.
const redisDirectories = isOnPath('apt-get') ? [dirname(await installSystemRedis())] : [];
const codexDirectory = join(import.meta.dirname, '../../../node_modules/.bin');
process.env.PATH = [codexDirectory, ...redisDirectories, process.env.PATH].join(delimiter);

{
  // A recording that fails leaves the existing fixtures intact.
  await using staging = await mkdtempDisposable(join(tmpdir(), 'steerq-recording-'));
  await recordDeployment(join(staging.path, fixtureName));
  await recordEventTypes(join(staging.path, fixtureName));
  for (const name of await readdir(staging.path)) {
    await rm(join(import.meta.dirname, name), { recursive: true, force: true });
    await cp(join(staging.path, name), join(import.meta.dirname, name), { recursive: true });
  }
}
console.log(`Recorded ${fixtureName}. Check it with: npm test -- test/release/stored-data test/release/event-types`);
process.exit();
