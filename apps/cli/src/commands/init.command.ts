import { lstatSync, readFileSync, writeFileSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { resolvePackagePath, StartError, getCommandName } from '#libs/common';
import { DEFAULT_CONFIG_FILE, JSON_SCHEMA_FILE } from '#libs/config';

const readTemplate = (name: string): string => readFileSync(resolvePackagePath(`dist/templates/${name}`), 'utf8');

/** Writes both files into the current directory, or neither. */
export function runInitCommand(): void {
  const schemaPathJson = JSON.stringify(relative('.', resolvePackagePath(JSON_SCHEMA_FILE)).replaceAll(sep, '/'));
  const files = {
    [DEFAULT_CONFIG_FILE]: readTemplate('steerq.jsonc').replace('"SCHEMA"', () => schemaPathJson),
    'tools.mjs': readTemplate('tools.mjs'),
  };

  const fileNames = Object.keys(files);
  const existingNames = fileNames.filter((name) => lstatSync(name, { throwIfNoEntry: false }));
  if (existingNames.length)
    throw new StartError(`Nothing was written: this directory already has ${existingNames.join(' and ')}.`);
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(name, text, { flag: 'wx' });
  } catch (error) {
    throw new StartError(`Cannot write here: ${(error as Error).message}`);
  }
  console.log(`Wrote ${fileNames.join(' and ')}. Start with:\n\n  ${getCommandName()} serve`);
}
