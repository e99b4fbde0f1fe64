const MAX_YEARS_AHEAD = 10;
const YEAR_MS = 366 * 86_400_000;
/** A smaller number is a time in seconds, which as milliseconds would be due at once. */
const MIN_EPOCH_MS = 1e11;

export const DUE_TIME_FORMAT = `a time at most ${MAX_YEARS_AHEAD} years ahead: ISO 8601 with an offset, as in "2027-01-08T09:00:00+01:00", or milliseconds since the Unix epoch`;

/** Milliseconds since the Unix epoch, or `undefined` unless `value` has `DUE_TIME_FORMAT`. */
export function parseDueTime(value: unknown): number | undefined {
  const ms = typeof value === 'string' ? parseInstant(value.trim()) : value;
  if (typeof ms !== 'number') return undefined;
  return ms >= MIN_EPOCH_MS && ms <= Date.now() + MAX_YEARS_AHEAD * YEAR_MS ? Math.ceil(ms) : undefined;
}

function parseInstant(text: string): number | undefined {
  try {
    return /^\d+$/.test(text) ? Number(text) : Temporal.Instant.from(text).epochMilliseconds;
  } catch {
    return undefined;
  }
}
