export interface Finding {
  check: string;
  /** `fail`: steerq will not start, or this part of it will not work. `warn`: it works, with a risk. */
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  fix?: string;
}

export type CheckResult = Omit<Finding, 'check'>;

export const createOkResult = (detail: string): CheckResult => ({ status: 'ok', detail });
export const createWarnResult = (detail: string, fix: string): CheckResult => ({ status: 'warn', detail, fix });
export const createFailResult = (detail: string, fix: string): CheckResult => ({ status: 'fail', detail, fix });

export const CHECK_TIMEOUT_MS = 30_000;

/** Runs one check. If `getResults` rejects, the error becomes a `fail` finding, so the other checks still run. */
export async function runCheck(
  checkName: string,
  getResults: () => Promise<CheckResult | CheckResult[]>,
  suggestFix: (errorMessage: string) => string,
): Promise<Finding[]> {
  const results = await getResults().catch(({ message }: Error) => createFailResult(message, suggestFix(message)));
  return [results].flat().map((result) => ({ check: checkName, ...result }));
}
