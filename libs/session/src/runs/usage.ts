import type { SessionState } from '../state.js';

export const DAY_MS = 86_400_000;

/** Tokens, as a provider counted them. The last three are parts of the first two. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

/** What a session has used. `/new` leaves it alone, or anyone could renew their own budget. */
export interface SessionUsage {
  total: Usage;
  /** The last UTC day with any use, counted from the Unix epoch. */
  day: number;
  dayTokens: number;
}

export interface Budget {
  sessionTokens?: number;
  sessionTokensPerDay?: number;
}

export const countTokens = ({ inputTokens, outputTokens }: Usage): number => inputTokens + outputTokens;

export function addUsage(sum: Usage | undefined, usage: Usage): Usage {
  const total = { ...usage, ...sum };
  for (const kind of Object.keys(usage) as (keyof Usage)[]) total[kind] = (sum?.[kind] ?? 0) + (usage[kind] ?? 0);
  return total;
}

/** The changes to a session when its run has made a model call. */
export function evolveUsage(
  { run, usage: before }: SessionState,
  usage: Usage,
  at: number,
  model?: string,
): Partial<SessionState> {
  const dayTokens = getDayTokens(before, at) + countTokens(usage);
  return {
    run: run && { ...run, usage: addUsage(run.usage, usage), model: model ?? run.model },
    usage: { total: addUsage(before?.total, usage), day: getUtcDay(at), dayTokens },
  };
}

/** Why the session may make no further model call, if that is so. */
export function findBudgetViolation({ usage }: SessionState, budget: Budget, now: number): string | undefined {
  const { sessionTokens = Infinity, sessionTokensPerDay = Infinity } = budget;
  if (usage && countTokens(usage.total) >= sessionTokens) {
    return `This session has used its budget of ${sessionTokens} tokens. Ask the operator to raise it, then send /retry.`;
  }
  if (getDayTokens(usage, now) < sessionTokensPerDay) return undefined;
  return `This session has used today's budget of ${sessionTokensPerDay} tokens. It renews at midnight UTC. Send /retry after that.`;
}

/** A tenant's users read it, so it names neither the tenant nor the amount. */
export const TENANT_BUDGET_NOTICE =
  "This service has used today's token budget. It renews at midnight UTC. Send /retry after that.";

/** The number of whole days since the Unix epoch. */
export const getUtcDay = (at: number): number => Math.floor(at / DAY_MS);
const getDayTokens = (usage: SessionUsage | undefined, at: number): number =>
  usage?.day === getUtcDay(at) ? usage.dayTokens : 0;
