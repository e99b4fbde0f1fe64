import type { ToolGrant } from '#libs/session';
import type { Tool } from './tool.js';

export interface ToolList {
  tools: Tool[];
  /** Configuration errors that leave the tools usable. */
  problems: string[];
}

/** Throws to reject the list. */
export type ToolListListener = (list: ToolList) => void;

/** A provider of tools whose list may be unknown, and may change. */
export interface ToolSource {
  /** Its configuration key, for messages. */
  readonly configKey: string;
  /** The start of all its tools' names. */
  readonly namePrefix: string;
  /** Why the latest listing failed or was rejected, if it did. */
  readonly failure?: string;
  /** Whether `grant` may allow one of its tools, whichever they are. */
  isNeededBy(grant: ToolGrant): boolean;
  /** Calls `onList` with the first list and each changed one. Resolves after the first attempt, and never rejects. */
  watchTools(onList: ToolListListener): Promise<void>;
  close(): Promise<void>;
}
