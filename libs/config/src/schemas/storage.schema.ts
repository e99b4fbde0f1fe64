import { z } from 'zod';
import { httpUrl, createSection } from './fields.js';

const DAY_MS = 86_400_000;

const text = z.string().trim().min(1);
const afterIdleMs = z.int().min(1000);

export const redisSchema = createSection({
  acceptDataLoss: z.boolean().default(false),
  waitForReplica: z.boolean().default(true),
  /** `ca`, `cert` and `key` are PEM files. */
  tls: createSection({ ca: text.optional(), cert: text.optional(), key: text.optional(), servername: text.optional() }),
});

const s3 = z.strictObject({
  url: httpUrl.refine((url) => !/[@?#]/.test(url), 'expected the URL of a bucket, with no credentials or query'),
  prefix: z
    .string()
    .trim()
    .regex(/^([\w-][\w.-]*\/)*([\w-][\w.-]*)?$/, 'expected a folder such as "steerq/sessions"')
    .default(''),
  region: text.optional(),
  accessKeyId: text,
  secretAccessKey: text,
});

export const archiveSchema = z
  .strictObject({ directory: text.optional(), s3: s3.optional(), afterIdleMs: afterIdleMs.default(DAY_MS) })
  .refine(({ directory, s3 }) => !directory !== !s3, 'expected either directory or s3');

export const expirySchema = z.strictObject({ afterIdleMs });

export const feedSchema = z.strictObject({ retentionMs: z.int().min(1000) });
