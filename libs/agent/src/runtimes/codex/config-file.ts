// Writes Codex's settings as TOML. A JSON string, number, boolean or array of those is also a TOML value.
import type { JsonValue } from './generated.js';

/** A key as its path segments, and its value. */
export type ConfigEntry = readonly [path: readonly string[], value: JsonValue];

/** Unlike JSON, TOML also forbids a literal U+007F. */
const formatValue = (value: JsonValue): string => JSON.stringify(value).replaceAll('\x7f', String.raw`\u007f`);

export const formatConfigFile = (entries: readonly ConfigEntry[]): string =>
  entries.map(([path, value]) => `${path.map(formatValue).join('.')} = ${formatValue(value)}\n`).join('');
