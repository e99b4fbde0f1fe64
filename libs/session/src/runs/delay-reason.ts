export const DELAY_REASONS = ['model-unavailable', 'rate-limit', 'tools-unavailable'] as const;
export type DelayReason = (typeof DELAY_REASONS)[number];

const DESCRIPTIONS: Record<DelayReason, string> = {
  'model-unavailable': 'the model is unavailable',
  'rate-limit': 'the model is at its rate limit',
  'tools-unavailable': "some of the agent's tools are unavailable",
};

export const describeDelayReason = (reason: DelayReason): string => DESCRIPTIONS[reason];
