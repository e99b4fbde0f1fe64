import { findOutletName, findWebhook, normalizeName, formatOutletName, getBots, type Config } from '#libs/config';
import {
  CommandRejectedError,
  getOriginalId,
  intersectGrants,
  isChatOutlet,
  type EventOf,
  type FailedMessage,
  type Retry,
  type ToolGrant,
} from '#libs/session';
import { authorizeSender } from './authorize-sender.js';
import { createMessagePolicy, type SenderAuthority } from './policy.js';

type StoredMessage = EventOf<'message.received'>;

interface RetryAuthority extends SenderAuthority, Pick<Retry, 'sender'> {
  /** Limits the role's tools. */
  maxTools?: ToolGrant;
}

/** Applies the current configuration to the failed message's sender. Who asks for the retry has no effect on it. */
export function createRetry(
  config: Config,
  failed: FailedMessage,
  sessionTenant?: string,
  currentChat?: string,
): Retry {
  const { route } = failed;
  // The sender's tenant chose the webhook, and the session's may be another.
  const keepsWebhook = findWebhook(config, failed.via)?.channels.includes(normalizeName(route!.channel!));
  const canUseBots = failed.via !== undefined && isChatOutlet(failed.via);
  const via = keepsWebhook ? failed.via : findOutletName(config, route, canUseBots, sessionTenant);
  return { failed, via, ...reauthorizeMessage(config, failed, currentChat) };
}

/** What the current configuration allows a stored message's sender, on the authority that the message came with. */
export function reauthorizeMessage(
  config: Config,
  message: StoredMessage,
  currentChat?: string,
): Pick<Retry, 'sender' | 'policy'> {
  const { sender, maxTools, ...authority } = authorizeRetry(config, message, currentChat);
  const policy = createMessagePolicy(config, sender, message.route, authority);
  policy.role.tools = intersectGrants(maxTools, policy.role.tools);
  return { sender, policy };
}

function authorizeRetry(config: Config, failed: StoredMessage, currentChat?: string): RetryAuthority {
  const { sender, route, via, caller } = failed;
  if (caller) return { sender, caller };
  // A bot prefixes its messages' ids. Others may post to the same outlet, for a sender whom the bot does not list.
  const isFromBot = via && isChatOutlet(via) && getOriginalId(failed).startsWith(`${via}:${route?.chat}:`);
  if (!isFromBot || sender?.id === undefined) return authorizeWithoutCaller(failed);

  const bot = getBots(config).find((candidate) => formatOutletName(candidate.channel, candidate.bot) === via)?.bot;
  const authorization = bot && authorizeSender(bot, { sender: { id: sender.id }, chat: route!.chat!, currentChat });
  if (!authorization)
    throw new CommandRejectedError('forbidden', `The bot "${via}" no longer admits the sender "${sender.id}".`);
  return { sender: { ...sender, role: authorization.role }, hasExplicitGrant: authorization.hasExplicitGrant };
}

/** For a message that steerq queued itself, or that 0.1.0 stored. No credential vouches for its sender. */
function authorizeWithoutCaller({ sender, tools, scheduleId, taskId }: StoredMessage): RetryAuthority {
  // A schedule's or a task's event recorded its origin's grant, which may be the operator's.
  if (scheduleId ?? taskId) return { sender, caller: 'operator', maxTools: tools };
  return { sender, hasExplicitGrant: false, maxTools: tools };
}
