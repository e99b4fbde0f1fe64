import { InvalidArgumentError } from 'commander';

const UNITS: [pattern: RegExp, ms: number][] = [
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];
const PART_PATTERN = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)[\s,]*/g;

/** The milliseconds in a duration such as `90s`, `1h30m` or `2 days`. A number without a unit is ambiguous. */
export function parseDurationMs(value: string): number {
  const text = value.trim().toLowerCase();
  const totalMs = text
    .matchAll(PART_PATTERN)
    .reduce(
      (sum, [, amount, unit]) => sum + Number(amount) * (UNITS.find(([pattern]) => pattern.test(unit!))?.[1] ?? NaN),
      0,
    );
  if (totalMs > 0 && text.replace(PART_PATTERN, '') === '') return Math.round(totalMs);
  throw new InvalidArgumentError('Use a duration with a unit, such as 30m, 1h30m or "2 days".');
}
