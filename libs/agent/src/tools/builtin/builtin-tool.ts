import { randomBytes } from 'node:crypto';
import { CommandRejectedError, type SessionAction, type ToolGrant } from '#libs/session';
import type { Tool } from '../tool.js';

export interface ActionContext {
  grant: ToolGrant;
}

/** Throws `CommandRejectedError` for arguments that the model must correct. */
export type ActionFactory<Args = never> = (args: Args, context: ActionContext) => SessionAction;

/** A tool whose whole effect is on its session, so the session's rules execute it. */
export interface BuiltinTool<Args = never> extends Omit<Tool, 'execute'> {
  createAction: ActionFactory<Args>;
}

/** Short, because people type it. */
export const createShortId = (): string => randomBytes(5).toString('hex');

export function requireArgument(value: string | undefined, name: string): string {
  if (value?.trim()) return value.toWellFormed();
  throw new CommandRejectedError('invalid', `This action needs "${name}".`);
}
