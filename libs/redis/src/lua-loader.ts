import { readFileSync } from 'node:fs';

const INCLUDE_DIRECTIVE = /^--- @include "(\w+)"$/gm;

/** Reads a Lua script, and replaces each `--- @include "NAME"` line with `scripts/includes/NAME.lua`. */
export const loadScript = (file: URL): string =>
  readFileSync(file, 'utf8').replace(INCLUDE_DIRECTIVE, (_directive, name: string) =>
    loadScript(new URL(`scripts/includes/${name}.lua`, import.meta.url)),
  );
