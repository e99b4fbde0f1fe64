import { CommandRejectedError } from '../errors.js';
import type { SessionState } from '../state.js';

/** The agent that the top level of the configuration describes. */
export const DEFAULT_AGENT = 'default';

export interface AgentSelection {
  /** The agent that the message or its channel names. */
  requested?: string;
  /** The agent of a new session when none is requested. */
  fallback?: string;
  /** The agents that the caller may reach. If absent, it may reach all of them. */
  allowed?: readonly string[];
}

export function assertAgentAllowed(agent: string, allowed?: readonly string[]): void {
  if (allowed && !allowed.includes(agent)) {
    throw new CommandRejectedError('forbidden', `This key or token may use only these agents: ${allowed.join(', ')}.`);
  }
}

/** The agents that every list allows. `undefined` allows all. */
export const intersectAgents = (lists: (readonly string[] | undefined)[]): readonly string[] | undefined =>
  lists.reduce((allowed, list) => allowed?.filter((agent) => list?.includes(agent) ?? true) ?? list, undefined);

/** The first message fixes a session's agent permanently, so that its log never holds another agent's history. */
export function selectAgent(state: SessionState, { requested, fallback, allowed }: AgentSelection): string {
  const agent = state.agent ?? requested ?? fallback;
  if (!agent)
    throw new CommandRejectedError(
      'invalid',
      'There is no default agent, so the first message must name one in "agent".',
    );
  assertAgentAllowed(agent, allowed);
  if (requested && requested !== agent) {
    throw new CommandRejectedError(
      'conflict',
      `This session belongs to the agent "${agent}". Use another session for "${requested}".`,
    );
  }
  return agent;
}
