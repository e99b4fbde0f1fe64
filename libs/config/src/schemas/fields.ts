import { z } from 'zod';

const MAX_TIMER_MS = 2 ** 31 - 1;

/** For the JSON Schema: the input form of each schema whose preprocessing hides it. */
export const jsonSchemaOverrides = new WeakMap<z.core.$ZodType, z.core.$ZodType>();

export const count = z.int().min(1);
export const milliseconds = count.max(MAX_TIMER_MS);
export const httpUrl = z
  .string()
  .trim()
  .pipe(z.url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' }));

export const headerValue = z
  .string()
  .trim()
  .regex(/^[ -~]*$/, 'expected printable ASCII on one line');
export const headers = z.record(
  z
    .string()
    .regex(/^[\w-]+$/)
    .toLowerCase(),
  headerValue,
);

export const normalizeName = (text: string): string => text.trim().toLowerCase();
export const normalizedName = z.string().trim().toLowerCase().min(1);

/** A group of optional keys that may itself be omitted. */
export const createSection = <Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodPrefault<z.ZodObject<Shape, z.core.$strict>> => {
  const group = z.strictObject(shape);
  return group.prefault({} as z.input<typeof group>);
};

/** A case-insensitive enum. */
export const createEnum = <const Value extends string>(
  values: readonly Value[],
  parseValue: (text: string) => string | undefined = normalizeName,
): z.ZodType<Value, Value> =>
  z.preprocess((value: Value) => (typeof value === 'string' ? (parseValue(value) ?? value) : value), z.enum(values));

type Lookup<Value> = (name?: string) => Value | undefined;

/** Parses a record into a lookup function. Names come from users, so it ignores case and inherits no keys. */
export const createLookup = <Value extends z.ZodType>(
  value: Value,
): z.ZodPipe<z.ZodPrefault<z.ZodRecord<z.ZodString, Value>>, z.ZodType<Lookup<z.output<Value>>>> =>
  z
    .record(z.string(), value)
    .prefault({})
    .transform((record) => {
      const entries = new Map(Object.entries(record).map(([name, entry]) => [normalizeName(name), entry]));
      return (name?: string) => (name === undefined ? undefined : entries.get(normalizeName(name)));
    });
