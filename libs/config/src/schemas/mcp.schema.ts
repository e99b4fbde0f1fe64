import { z } from 'zod';
import { count, headers, httpUrl, milliseconds } from './fields.js';

const toolNames = z.array(z.string().trim());

const server = z
  .strictObject({
    command: z.string().trim().min(1).optional(),
    args: z.array(z.string()).optional(),
    env: z.record(z.string(), z.string()).optional(),
    cwd: z.string().trim().min(1).optional(),
    url: httpUrl.optional(),
    headers: headers.optional(),
    /** The tools to offer, by the server's own names. If omitted, all are offered. */
    only: toolNames.optional(),
    /** The tools that are safe to run again after a crash. A server's own hints are not trusted with that. */
    idempotent: toolNames.default([]),
    /** The server keeps no state, so all sessions may share one connection. */
    shared: z.boolean().default(false),
    /** On each worker. The default depends on the transport. */
    maxConnections: count.optional(),
    idleTimeoutMs: milliseconds.optional(),
    /** How often the tools are listed without a notification. The default depends on the transport. */
    refreshIntervalMs: milliseconds.optional(),
  })
  .refine(
    ({ command, args, env, cwd, url, headers }) => (url ? !(command ?? args ?? env ?? cwd) : command && !headers),
    'expected either "command" (with args, env, cwd) or "url" (with headers)',
  )
  .refine(
    ({ shared, maxConnections, idleTimeoutMs }) => !shared || !(maxConnections ?? idleTimeoutMs),
    'a shared server has one permanent connection, so it takes neither "maxConnections" nor "idleTimeoutMs"',
  );

export const mcpSchema = z
  .record(z.string().regex(/^[\w-]{1,32}$/), server, {
    error: ({ code }) =>
      code === 'invalid_key' ? 'expected a name of 1 to 32 letters, digits, "_" or "-"' : undefined,
  })
  .default({});

export type McpServerConfig = z.output<typeof server>;
