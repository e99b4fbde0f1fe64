import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '../..');

export const MUTATIONS = {
  /** A worker's step is stored even if the run now has another owner. */
  fence: { file: 'dist/libs/session/src/runs/run-step.js', from: 'run?.owner !== command.owner', to: '!run' },
  /** A message is stored even if its id is already in the log. */
  dedupe: { file: 'dist/libs/event-store/src/scripts/appendEvents.lua', from: '#duplicateIds > 0', to: 'false' },
};
export type Safeguard = keyof typeof MUTATIONS;

/** Copies the built package into `outputDirectory`, with `safeguard` removed. */
export async function buildMutant(outputDirectory: string, safeguard: Safeguard): Promise<void> {
  const { file, from, to } = MUTATIONS[safeguard];
  const parts = (await readFile(join(ROOT, file), 'utf8')).split(from);
  if (parts.length !== 2) {
    throw new Error(`Cannot remove the ${safeguard}: ${file} has "${from}" ${parts.length - 1} times, and not once.`);
  }
  for (const name of ['dist', 'package.json'])
    await cp(join(ROOT, name), join(outputDirectory, name), { recursive: true });
  await symlink(join(ROOT, 'node_modules'), join(outputDirectory, 'node_modules'));
  await writeFile(join(outputDirectory, file), parts.join(to));
}
