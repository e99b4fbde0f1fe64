import { isExplicitRole, type BotConfig } from '#libs/config';

/**
 * Returns undefined unless `allowFrom` has the sender's id, the chat's id (current or original) or `*`.
 * The first of those three that is in `roles` gives the role. An explicit grant is the sender's own id in
 * `allowFrom`, or a role that does not come from `*`.
 */
export function authorizeSender(
  { allowFrom, roles }: BotConfig,
  { sender, chat, currentChat = chat }: { sender: { id: string }; chat: string; currentChat?: string },
): { role?: string; hasExplicitGrant: boolean } | undefined {
  const senderId = sender.id.toLowerCase();
  const ids = [senderId, currentChat.toLowerCase(), chat.toLowerCase(), '*'];
  if (!ids.some((id) => allowFrom.includes(id))) return undefined;
  const idWithRole = ids.find((id) => Object.hasOwn(roles, id));
  const role = idWithRole && roles[idWithRole];
  // Telegram's anonymous admins send as their group, whose id is negative. That id in `allowFrom` names no person.
  const isListedUser = allowFrom.includes(senderId) && !senderId.startsWith('-');
  return { role, hasExplicitGrant: isListedUser || (idWithRole !== '*' && isExplicitRole(role)) };
}
