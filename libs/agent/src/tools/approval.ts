import { StartError } from '#libs/common';

export interface ApprovalRules {
  /** Each pattern is a tool name, or a prefix followed by `*`. */
  approval: readonly string[];
  approvalTimeoutMs: number;
}

export const matchesPattern = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

/** Whether `pattern` matches any name that starts with `prefix`. */
export const mayMatchPrefix = (pattern: string, prefix: string): boolean =>
  pattern.startsWith(prefix) || matchesPattern(pattern, prefix);

/** Throws for a pattern that matches no tool, because a misspelt one would let calls run without approval. */
export function findToolsRequiringApproval(names: string[], { approval }: ApprovalRules): Set<string> {
  const matchToolNames = (pattern: string): string[] => {
    const matches = names.filter((name) => matchesPattern(pattern, name));
    if (matches.length > 0 || pattern === '*') return matches;
    throw new StartError(
      `tools.approval: ${JSON.stringify(pattern)} names no tool. Tools: ${names.join(', ') || 'none'}.`,
    );
  };
  return new Set(approval.flatMap(matchToolNames));
}
