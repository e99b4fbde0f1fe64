/** A blank variable counts as unset. */
export const readEnvironmentVariable = (
  name: 'STEERQ_REDIS_URL' | 'STEERQ_DATA_DIR' | 'STEERQ_TOKEN' | 'STEERQ_TEST_TIME_SCALE',
): string | undefined => process.env[name]?.trim() || undefined;
