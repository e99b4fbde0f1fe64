import { CommandRejectedError } from '../errors.js';
import type { CommandName } from './chat-command.js';
import type { Mode } from './message.js';
import { ALL_TOOLS_EXCEPT_SHELL, type ToolGrant } from './tool-grant.js';

/** The role in which the operator acts as themselves, and not for one of their users. */
export const OPERATOR_ROLE = 'operator';
/** The role of a sender who has no other. */
export const DEFAULT_ROLE = 'default';

/** What a sender may use. An absent list allows everything, except what requires `hasExplicitGrant`. */
export interface Role {
  commands?: readonly CommandName[];
  tools?: ToolGrant;
  /** The sender was authorized individually, and not merely admitted. Approving and the shell require it. */
  hasExplicitGrant?: boolean;
}

export const canUseCommand = ({ commands, hasExplicitGrant = false }: Role, command: CommandName): boolean =>
  commands?.includes(command) ?? (command !== 'approve' || hasExplicitGrant);

export function assertModeAllowed(role: Role, mode?: Mode): void {
  if (mode === 'interrupt' && !canUseCommand(role, 'stop'))
    throw new CommandRejectedError('forbidden', "The sender's role may not interrupt, which takes the right to /stop.");
}

/** Without a workspace there is no shell to withhold, and unequal grants would split steering by sender. */
export const getToolGrant = ({ tools, hasExplicitGrant }: Role, hasWorkspace: boolean): ToolGrant =>
  tools ?? (hasWorkspace && !hasExplicitGrant ? ALL_TOOLS_EXCEPT_SHELL : undefined);
