/** The tools that a sender or a run may use: a list of names, `ALL_TOOLS_EXCEPT_SHELL`, or `undefined` for all. */
export type ToolGrant = readonly string[] | undefined;

/** The name under which roles grant an agent's workspace, and under which Codex asks for approval. */
export const SHELL_TOOL_NAME = 'shell';

/** A list, so that events store every grant in the same form. */
export const ALL_TOOLS_EXCEPT_SHELL: readonly string[] = [`!${SHELL_TOOL_NAME}`];

const isAllToolsExceptShell = (grant: ToolGrant): boolean =>
  grant?.length === 1 && grant[0] === ALL_TOOLS_EXCEPT_SHELL[0];

export const allowsTool = (grant: ToolGrant, name: string): boolean =>
  !grant || (isAllToolsExceptShell(grant) ? name !== SHELL_TOOL_NAME : grant.includes(name));

/** Whether `grant` allows every tool that `other` does. */
export function isGrantSuperset(grant: ToolGrant, other: ToolGrant): boolean {
  if (!grant || !other) return !grant;
  if (isAllToolsExceptShell(other)) return isAllToolsExceptShell(grant);
  return other.every((name) => allowsTool(grant, name));
}

export const isSameGrant = (a: ToolGrant, b: ToolGrant): boolean => isGrantSuperset(a, b) && isGrantSuperset(b, a);

export function intersectGrants(a: ToolGrant, b: ToolGrant): ToolGrant {
  if (isGrantSuperset(b, a)) return a;
  if (isGrantSuperset(a, b)) return b;
  return isAllToolsExceptShell(a) ? b!.filter((name) => allowsTool(a, name)) : a!.filter((name) => allowsTool(b, name));
}
