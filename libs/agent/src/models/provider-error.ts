// Reads a provider's error body, which can echo the API key or a message.
import type { ProviderErrorFields } from '../runtime.js';

/** Fields that repeat the conversation, whose words must not decide the classification. */
const ECHO_FIELDS = new Set(['failed_generation', 'flagged_input', 'input']);
const MAX_IDENTIFIER_CHARS = 80;
/** Words and short numbers, as in `messages[3].role`. Prose has spaces, and a key mixes letters with digits. */
const IDENTIFIER_PATTERN = /^(?:[a-z]{1,30}|\d{1,6})(?:[_.[\]]+(?:[a-z]{1,30}|\d{1,6}))*\]?$/i;

export interface ParsedErrorBody {
  /** For pattern matching only. It must never be logged or displayed. */
  text: string;
  fields: ProviderErrorFields;
}

interface ErrorObject {
  error?: unknown;
  response?: { error?: unknown };
  type?: unknown;
  /** Google's name for the type. */
  status?: unknown;
  code?: unknown;
  param?: unknown;
}

export function parseErrorBody(body: string): ParsedErrorBody {
  try {
    const json: unknown = JSON.parse(body, (key, value: unknown) => (ECHO_FIELDS.has(key) ? null : value));
    const { type, status, code, param } = unwrapErrorObject(json);
    const fields = { type: sanitizeField(type ?? status), code: sanitizeField(code), param: sanitizeField(param) };
    return { text: JSON.stringify(json), fields };
  } catch {
    return { text: body, fields: {} };
  }
}

function unwrapErrorObject(json: unknown): ErrorObject {
  const outer = (Array.isArray(json) ? json[0] : json) as ErrorObject;
  const inner = outer.error ?? outer.response?.error;
  return inner && typeof inner === 'object' ? unwrapErrorObject(inner) : outer;
}

/** Returns undefined unless `value` is an identifier. */
export function sanitizeField(value: unknown): string | undefined {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value) : '';
  return text.length <= MAX_IDENTIFIER_CHARS && IDENTIFIER_PATTERN.test(text) ? text : undefined;
}

/** A self-chosen key can have the form of an identifier. */
export function deleteSecretFields(fields: ProviderErrorFields, secrets: readonly string[]): void {
  for (const name of ['type', 'code', 'param'] as const)
    if (secrets.some((secret) => fields[name]?.includes(secret))) delete fields[name];
}
