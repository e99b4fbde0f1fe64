import { z } from 'zod';
import {
  DEFAULT_SETTINGS,
  DROP_POLICIES,
  MAX_CAP,
  MAX_DEBOUNCE_MS,
  MODES,
  parseDropPolicy,
  parseMode,
} from '#libs/session';
import { accessSchema } from './access.schema.js';
import { agentShape, agentsSchema } from './agent.schema.js';
import { channelsSchema } from './channels.schema.js';
import { createLookup, count, milliseconds, createSection, createEnum } from './fields.js';
import { archiveSchema, expirySchema, feedSchema, redisSchema } from './storage.schema.js';
import { tenantsSchema } from './tenants.schema.js';
import { transcriptionSchema } from './transcription.schema.js';

const MIB = 1024 * 1024;

const mode = createEnum(MODES, parseMode);
const debounceMs = z.int().min(0).max(MAX_DEBOUNCE_MS);

const messages = createSection({
  queue: createSection({
    mode: mode.default(DEFAULT_SETTINGS.mode),
    debounceMs: debounceMs.default(DEFAULT_SETTINGS.debounceMs),
    cap: count.max(MAX_CAP).default(DEFAULT_SETTINGS.cap),
    drop: createEnum(DROP_POLICIES, parseDropPolicy).default(DEFAULT_SETTINGS.drop),
    byChannel: createLookup(mode),
    debounceMsByChannel: createLookup(debounceMs),
  }),
  inbound: createSection({
    debounceMs: debounceMs.default(0),
    byChannel: createLookup(debounceMs),
  }),
});

export const configSchema = z.strictObject({
  /** For editors. */
  $schema: z.string().optional(),
  ...agentShape,
  agents: agentsSchema,
  transcription: transcriptionSchema.optional(),
  messages,
  worker: createSection({
    concurrency: count.default(10_000),
    shutdownGraceMs: milliseconds.default(20_000),
    maxBlockMs: milliseconds.default(60_000),
  }),
  limits: createSection({
    toolResultChars: count.default(200_000),
    turns: count.default(100),
    runMs: milliseconds.default(1_800_000),
    streams: count.default(20_000),
    senderPerMinute: count.default(6_000),
    attachments: createSection({
      fileBytes: count.default(10 * MIB),
      messageBytes: count.max(100 * MIB).default(20 * MIB),
      sessionBytes: count.default(200 * MIB),
    }),
    sessionTokens: count.optional(),
    sessionTokensPerDay: count.optional(),
  }),
  redis: redisSchema,
  archive: archiveSchema.optional(),
  expiry: expirySchema.optional(),
  feed: feedSchema.optional(),
  access: accessSchema,
  tenants: tenantsSchema,
  channels: channelsSchema,
});

export type ConfigInput = z.input<typeof configSchema>;
