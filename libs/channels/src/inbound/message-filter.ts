// Decides which chat messages a bot accepts.
import { findAddress, isSameRoute, parseChatCommand, type Route, type SessionState } from '#libs/session';
import type { ChatMessage } from '../platforms/platform.js';

/** Any bot's command. The group captures the bot name in `/stop@name`. */
const COMMAND_PATTERN = /^\s*[/!]\w+(?:@([\w.-]+))?:?(?=\s|$)/;

/** Returns undefined if the answer depends on the session's state: see `isFollowUp`. */
export function isAddressedToBot({ text, audience, isFromBot }: ChatMessage, botName: string): boolean | undefined {
  if (isFromBot) return false;
  const commandMatch = COMMAND_PATTERN.exec(text);
  if (commandMatch?.[1]) return commandMatch[1].toLowerCase() === botName.toLowerCase();
  if (audience === 'bot') return true;
  return commandMatch ? parseChatCommand(text) !== undefined : undefined;
}

/** Whether the message is in a thread that the bot has joined, or its sender has an unanswered message on `route`. */
export function isFollowUp({ sender, audience }: ChatMessage, route: Route, state: SessionState): boolean {
  if (audience === 'thread' && findAddress(state, route)) return true;
  const openMessages = [...(state.run?.unanswered ?? []), ...state.waiting];
  return openMessages.some((message) => message.sender?.id === sender.id && isSameRoute(message.route, route));
}

/** Whether the message is a command that ends or unblocks running work. */
export function isUrgentCommand(message: ChatMessage, botName: string): boolean {
  const command = parseChatCommand(message.text);
  if (!command || message.files?.length || !isAddressedToBot(message, botName)) return false;
  if (command.name === 'tasks') return command.cancelledId !== undefined;
  return command.name === 'stop' || command.name === 'new' || command.name === 'approve';
}
