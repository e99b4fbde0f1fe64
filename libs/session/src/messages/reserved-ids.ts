/** The prefixes of the ids of the messages that steerq itself creates. */
export const RESERVED_ID_PREFIXES = {
  retry: 'steerq:retry:',
  schedule: 'steerq:schedule:',
  task: 'steerq:task:',
} as const;

export const findReservedPrefix = (id: string): string | undefined =>
  Object.values(RESERVED_ID_PREFIXES).find((prefix) => id.startsWith(prefix));
