import { z } from 'zod';
import { count, createLookup } from './fields.js';

const MAX_WEIGHT = 1000;

const tenant = z.strictObject({
  weight: z
    .number()
    .min(1 / MAX_WEIGHT)
    .max(MAX_WEIGHT)
    .optional(),
  concurrency: count.optional(),
  tokensPerDay: count.optional(),
});

export type TenantConfig = z.output<typeof tenant> & { weight: number };

/** A function from a tenant's name to its settings. Each one that its entry omits comes from the entry `*`. */
export const tenantsSchema = createLookup(tenant).transform((findEntry) => (name: string): TenantConfig => ({
  weight: 1,
  ...findEntry('*'),
  ...findEntry(name),
}));
