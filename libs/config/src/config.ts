/* oxlint-disable typescript/no-unsafe-declaration-merging */
import type { z } from 'zod';
import type { configSchema } from './schemas/config.schema.js';

/** The validated configuration, with defaults filled in and paths made absolute. */
export interface Config extends z.output<typeof configSchema> {}

// The class is Nest's injection token for the interface.
export abstract class Config {}
