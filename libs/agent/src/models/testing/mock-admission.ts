import type { ModelAdmission, PermitDenial } from '../../admission.js';

/** Grants every permit, except for the models that `denials` names. `outcomes` lists what was reported. */
export function createMockAdmission(
  denials: Record<string, PermitDenial> = {},
): ModelAdmission & { outcomes: string[] } {
  const outcomes: string[] = [];
  return {
    outcomes,
    acquirePermit: async ({ name }) =>
      denials[name] ?? {
        isProbe: false,
        reportSuccess: () => void outcomes.push(`${name}: success`),
        reportFailure({ kind }) {
          outcomes.push(`${name}: ${kind}`);
          return false;
        },
        pauseRequests: (durationMs) => void outcomes.push(`${name}: pause ${durationMs}`),
        [Symbol.dispose]() {},
      },
  };
}
