/** What `steerq/testing` changes in a host's test. */
export interface TestOverrides {
  redisUrl?: string;
  dataDirectory: string;
  transformConfig: (input: unknown) => unknown;
}

/** Acquires the overrides at steerq's start. `resources` is disposed of after its shutdown. */
export type CreateTestOverrides = (resources: AsyncDisposableStack) => Promise<TestOverrides>;

/** The injection token of a `CreateTestOverrides`, which is null outside tests. */
export const TEST_OVERRIDES = 'STEERQ_TEST_OVERRIDES';
