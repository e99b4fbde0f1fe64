import { z } from 'zod';
import { COMMAND_NAMES, DEFAULT_AGENT } from '#libs/session';
import { createLookup, httpUrl, normalizedName, normalizeName, createSection, createEnum } from './fields.js';

const role = z.strictObject({
  commands: z.array(createEnum(COMMAND_NAMES)).optional(),
  tools: z.array(z.string().trim()).optional(),
});

const secret = z
  .string()
  .trim()
  .regex(/^[!-~]{16,}$/, 'expected 16 or more ASCII characters with no spaces');

const key = z.strictObject({
  secret,
  /** Also accepted, so that a rotation keeps the key's name, which is its tenant. */
  previousSecret: secret.optional(),
  /** Required, so that access to every session requires an explicit "". */
  prefix: z.string(),
  /** A key has access only to the agents that it lists. */
  agents: z.array(normalizedName).min(1).default([DEFAULT_AGENT]),
});

const origin = httpUrl
  .transform((text) => new URL(text))
  .refine(
    (url) => url.href === `${url.origin}/` && !url.host.includes('*'),
    'expected an origin such as https://app.example.com, with no path or wildcard',
  )
  .transform((url) => url.origin);

export const accessSchema = createSection({
  roles: createLookup(role),
  keys: z
    .record(z.string(), key)
    .superRefine((keys, context) => {
      for (const names of Map.groupBy(Object.keys(keys), normalizeName).values()) {
        if (names.length > 1) context.addIssue(`${names.join(' and ')} would be one tenant, so rename one of them`);
      }
    })
    .default({}),
  origins: z.array(origin).default([]),
});
