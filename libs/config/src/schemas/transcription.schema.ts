import { z } from 'zod';
import { count, headers, headerValue, httpUrl, milliseconds } from './fields.js';
import { DEFAULT_RETRY_TIMEOUT_MS } from './model.schema.js';

/** Node's `fetch` waits no longer for a response's headers. */
const MAX_TIMEOUT_MS = 300_000;
const RESERVED_FIELDS = ['file', 'model', 'response_format', 'stream'];

export const transcriptionSchema = z.strictObject({
  baseUrl: httpUrl,
  name: z.string().trim().min(1),
  apiKey: headerValue.optional(),
  headers: headers.optional(),
  /** Further form fields, such as `language` and `prompt`. */
  options: z
    .record(z.string(), z.union([z.string(), z.number(), z.boolean()]))
    .refine((options) => RESERVED_FIELDS.every((field) => !(field in options)), {
      error: `must have none of ${RESERVED_FIELDS.join(', ')}`,
    })
    .optional(),
  /** For each worker. */
  concurrency: count.default(16),
  timeoutMs: count.max(MAX_TIMEOUT_MS).default(120_000),
  retryTimeoutMs: milliseconds.default(DEFAULT_RETRY_TIMEOUT_MS),
});

export type TranscriptionConfig = z.output<typeof transcriptionSchema>;
