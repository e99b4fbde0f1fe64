// Cron expressions in a time zone. The library matches wall-clock times, and Temporal maps them to instants.
import { createRequire } from 'node:module';
import type * as CronParser from 'cron-parser';

const HOURS_PER_DAY = 24;
/** No zone changes its offset by more. */
const MAX_OFFSET_CHANGE_MS = 2 * 3_600_000;
const FIELD_COUNTS = [5, 6];

interface Recurrence {
  cron: string;
  timeZone: string;
}

/** Loaded on first use, and synchronously, because the session rules call it. */
const loadParser = (): typeof CronParser => createRequire(import.meta.url)('cron-parser') as typeof CronParser;

const parseCron = (cron: string, afterWallMs: number): CronParser.CronExpression =>
  loadParser().CronExpressionParser.parse(cron, { tz: 'UTC', currentDate: new Date(afterWallMs), hashSeed: cron });

const toZoned = (ms: number, timeZone: string): Temporal.ZonedDateTime =>
  Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO(timeZone);

const getOffsetMs = (ms: number, timeZone: string): number => toZoned(ms, timeZone).offsetNanoseconds / 1e6;

/** The zone's usual spelling, or `undefined` if there is no such zone. */
export function parseTimeZone(text: string): string | undefined {
  try {
    return toZoned(0, text.trim()).timeZoneId;
  } catch {
    return undefined;
  }
}

/** Why `cron` is not a valid expression, if it is not. */
export function findCronProblem(cron: string): string | undefined {
  // The library would fill in missing fields with "*".
  if (!cron.startsWith('@') && !FIELD_COUNTS.includes(cron.split(/\s+/).length))
    return 'expected five fields, or six with the seconds first, as in "0 9 * * MON-FRI"';
  try {
    parseCron(cron, Date.now()).next();
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

/**
 * The first occurrence after `afterMs`, if there is one. A time that daylight saving skips occurs that much later, and
 * one that it repeats occurs once. An expression for every hour follows real time instead.
 */
export function getNextOccurrence({ cron, timeZone }: Recurrence, afterMs: number): number | undefined {
  const isHourly = parseCron(cron, afterMs).fields.hour.values.length === HOURS_PER_DAY;
  return isHourly ? getNextInRealTime(cron, timeZone, afterMs) : getNextOnWallClock(cron, timeZone, afterMs);
}

const getNextWallTime = (expression: CronParser.CronExpression): number | undefined =>
  expression.hasNext() ? expression.next().getTime() : undefined;

function getNextInRealTime(cron: string, timeZone: string, afterMs: number): number | undefined {
  const start = toZoned(afterMs + 1, timeZone);
  const offsetMs = start.offsetNanoseconds / 1e6;
  const wallMs = getNextWallTime(parseCron(cron, afterMs + offsetMs));
  if (wallMs === undefined) return undefined;
  const transitionAt = start.getTimeZoneTransition('next')?.epochMilliseconds ?? Infinity;
  return wallMs - offsetMs < transitionAt ? wallMs - offsetMs : getNextInRealTime(cron, timeZone, transitionAt - 1);
}

function getNextOnWallClock(cron: string, timeZone: string, afterMs: number): number | undefined {
  const offsetMs = getOffsetMs(afterMs, timeZone);
  // Just after a skipped hour, that hour's times are still to come.
  const expression = parseCron(
    cron,
    afterMs + Math.min(offsetMs, getOffsetMs(afterMs - MAX_OFFSET_CHANGE_MS, timeZone)),
  );
  let nextMs = Infinity;
  for (let wallMs; (wallMs = getNextWallTime(expression)) !== undefined;) {
    const ms = toZoned(wallMs, 'UTC').toPlainDateTime().toZonedDateTime(timeZone).epochMilliseconds;
    if (ms <= afterMs) continue;
    nextMs = Math.min(nextMs, ms);
    // A skipped time may come after the wall-clock times that follow it.
    if (ms + getOffsetMs(ms, timeZone) === wallMs) break;
  }
  return nextMs === Infinity ? undefined : nextMs;
}
