import type { InboundMessage, Role } from '#libs/session';
import type { CallerKind } from './caller-kind.js';
import type { SenderAuthority } from './policy.js';

/** The caller's context for a message. */
export interface MessageSource extends SenderAuthority {
  /** The caller may make a configured bot write to any chat that the route names. */
  canUseBots?: boolean;
  /** What a bot knows about the message's chat. */
  chatContext?: InboundMessage['chatContext'];
  /** The message replaces the history from an earlier one on. */
  rewind?: InboundMessage['rewind'];
  /** The message has the sender of a stored one, and that one's authority in place of the caller's. */
  inherited?: { role: Role; caller?: CallerKind; agents?: readonly string[] };
  /** Files that the session has stored already, in place of uploads. */
  reusedAttachments?: InboundMessage['attachments'];
  /** Logs the message as `failed`, with this notice. */
  rejectionNotice?: string;
  /** The agents that the caller's credentials allow. Absent allows all. */
  agents?: readonly string[];
  /** The tenant of the key or bot. Absent for the operator. */
  tenant?: string;
  /** The caller's W3C trace context. */
  traceparent?: string;
}

/** Absent for the operator and for a bot. */
export const getKeyTenant = ({ caller, tenant }: MessageSource): string | undefined => (caller ? tenant : undefined);
