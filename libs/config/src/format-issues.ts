import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { MODEL_VARIABLES } from './environment.js';

const MAX_ISSUES_SHOWN = 20;
const VARIABLES_BY_KEY = new Map(Object.entries(MODEL_VARIABLES).map(([key, name]) => [`model.${key}`, name]));

/** Replaces zod's unclear messages. For an unknown key, the message is the list of valid keys. */
export const formatIssueMessage: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_type' && issue.input === undefined) return 'is missing';
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
    return Object.keys(issue.inst.shape).join(', ');
  }
  return undefined;
};

/** One line for each issue, starting with its key. */
export function formatIssues(error: z.ZodError): string {
  const lines = error.issues.flatMap((issue) => {
    if (issue.code === 'unrecognized_keys') {
      return issue.keys.map(
        (key) => `${z.core.toDotPath([...issue.path, key])}: ${formatUnknownKey(key, issue.message, issue.path)}`,
      );
    }
    const key = z.core.toDotPath(issue.path) || 'the top level';
    const variable = VARIABLES_BY_KEY.get(key);
    return `${key}${variable ? ` (or ${variable})` : ''}: ${issue.message}`;
  });
  const omittedCount = lines.splice(MAX_ISSUES_SHOWN).length;
  if (omittedCount) lines.push(`and ${omittedCount} more`);
  return lines.map((line) => `  ${line}`).join('\n');
}

function formatUnknownKey(key: string, knownKeys: string, path: PropertyKey[]): string {
  const simplifyName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '');
  const keysBySimplifiedName = new Map(knownKeys.split(', ').map((name) => [simplifyName(name), name]));
  const nearest = closest(simplifyName(key), [...keysBySimplifiedName.keys()]);
  const adapterHint = path.join('.') === 'channels' ? `. For a Chat SDK adapter, use channels.adapters.${key}` : '';
  return distance(simplifyName(key), nearest) <= 2
    ? `unknown key; did you mean "${keysBySimplifiedName.get(nearest)}"?`
    : `unknown key; the keys here are ${knownKeys}${adapterHint}`;
}
