import { CommandRejectedError, DAY_MS, getUtcDay } from '#libs/session';

export const MAX_DAY_COUNT = 366;
const DAY_PATTERN = /^(\d{4})-(\d\d?)-(\d\d?)$/;

/** Days are counted from the Unix epoch, and both ends are included. */
export interface DayRange {
  fromDay: number;
  toDay: number;
}

/** A blank `to` is the day of `now`, and a blank `from` is the first day of the month of `to`. */
export function parseDayRange(from: string | undefined, to: string | undefined, now: number): DayRange {
  const toDay = parseDay('to', to) ?? getUtcDay(now);
  const fromDay = parseDay('from', from) ?? getUtcDay(new Date(toDay * DAY_MS).setUTCDate(1));
  const dayCount = toDay - fromDay + 1;
  if (dayCount < 1) throw new CommandRejectedError('invalid', 'from must not be after to, which is today by default.');
  if (dayCount > MAX_DAY_COUNT)
    throw new CommandRejectedError('invalid', `from and to span ${dayCount} days; the limit is ${MAX_DAY_COUNT}.`);
  return { fromDay, toDay };
}

function parseDay(name: string, text = ''): number | undefined {
  if (text.trim() === '') return undefined;
  const [year = NaN, month = NaN, day] = DAY_PATTERN.exec(text.trim())?.slice(1).map(Number) ?? [];
  const date = new Date(Date.UTC(year, month - 1, day));
  // `Date` rolls an invalid day such as February 30 over into another month.
  if (date.getUTCFullYear() !== year || date.getUTCMonth() !== month - 1)
    throw new CommandRejectedError('invalid', `${name} must be a date as YYYY-MM-DD.`);
  return getUtcDay(date.getTime());
}
