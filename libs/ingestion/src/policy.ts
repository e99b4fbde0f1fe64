import {
  findChannelAgent,
  findTenantKey,
  hasAgent,
  hasNamedAgents,
  hasWorkspace,
  isExplicitRole,
  getQueueDefaults,
  normalizeName,
  type Config,
} from '#libs/config';
import {
  canUseCommand,
  DEFAULT_AGENT,
  DEFAULT_ROLE,
  OPERATOR_ROLE,
  CommandRejectedError,
  type AgentSelection,
  type CommandName,
  type MessagePolicy,
  type Role,
  type Route,
  type Sender,
  type TenantSelection,
} from '#libs/session';
import type { CallerKind } from './caller-kind.js';

const UNRESTRICTED_ROLE: Role = {};

/** Who vouches for a sender. */
export interface SenderAuthority {
  /** Absent for a chat platform. */
  caller?: CallerKind;
  /** Overrides the grant that follows from `caller` and the sender's role. A bot sets it from its own lists. */
  hasExplicitGrant?: boolean;
}

export function createMessagePolicy(
  config: Config,
  sender?: Sender,
  route?: Route,
  authority?: SenderAuthority & { tenant?: string },
): MessagePolicy {
  const { inbound } = config.messages;
  return {
    defaults: getQueueDefaults(config, route?.channel),
    gatherMs: inbound.byChannel(route?.channel) ?? inbound.debounceMs,
    role: resolveRole(config, sender, authority),
    keyAgents:
      authority?.caller && hasNamedAgents(config) ? findTenantKey(config, authority.tenant)?.agents : undefined,
    attachmentBytes: config.limits.attachments.sessionBytes,
    transcribesAudio: config.transcription !== undefined,
    hasWorkspace: (agent) => hasWorkspace(config, agent),
  };
}

export function resolveRole(config: Config, sender?: Sender, { caller, hasExplicitGrant }: SenderAuthority = {}): Role {
  return {
    ...getConfiguredRole(config, sender, caller),
    hasExplicitGrant: hasExplicitGrant ?? isGrantedByCaller(sender, caller),
  };
}

/** For an endpoint that does what a chat command does. Without `sender`, no role applies. */
export function assertCommandAllowed(config: Config, command: CommandName, sender?: Sender, caller?: CallerKind): void {
  if (sender && !canUseCommand(resolveRole(config, sender, { caller }), command))
    throw new CommandRejectedError('forbidden', `The sender's role may not use /${command}.`);
}

/** Without `sender`, the operator or a key decides, and no role applies. */
export function resolveApproverRole(config: Config, sender: Sender | undefined, caller: CallerKind): Role {
  if (!sender) return { hasExplicitGrant: isGrantedByCaller(sender, caller) };
  // The operator relays users' texts as messages, but a call to the endpoint is its own decision.
  return resolveRole(config, sender, { caller, hasExplicitGrant: caller === 'operator' || undefined });
}

/** The operator and a key are granted themselves, and grant a sender by asserting a role. */
const isGrantedByCaller = (sender?: Sender, caller?: CallerKind): boolean =>
  (caller === 'operator' || caller === 'key') && (!sender || isExplicitRole(sender.role));

function getConfiguredRole({ access }: Config, sender?: Sender, caller?: CallerKind): Role {
  if (sender?.role === undefined) return access.roles(DEFAULT_ROLE) ?? UNRESTRICTED_ROLE;
  const role = access.roles(sender.role);
  if (role) return role;
  if (caller === 'operator' && sender.role === OPERATOR_ROLE) return UNRESTRICTED_ROLE;
  throw new CommandRejectedError('invalid', `sender.role ${JSON.stringify(sender.role)} is not one of access.roles.`);
}

/** `requestedName` may be omitted by a caller whose `allowed` list has a single agent. */
export function createAgentSelection(
  config: Config,
  requestedName?: string,
  route?: Route,
  allowed?: readonly string[],
): AgentSelection | undefined {
  if (requestedName === undefined && !hasNamedAgents(config)) return undefined;
  const requested = requestedName?.trim().toLowerCase() ?? findChannelAgent(config, route?.channel);
  if (requested !== undefined && !hasAgent(config, requested)) {
    throw new CommandRejectedError(
      'invalid',
      `agent ${JSON.stringify(requestedName)} is not one of the configured agents.`,
    );
  }
  const fallback = allowed?.length === 1 ? allowed[0]! : DEFAULT_AGENT;
  return { requested, allowed, fallback: hasAgent(config, fallback) ? fallback : undefined };
}

export function createTenantSelection(requestedName?: string, callerTenant?: string): TenantSelection {
  if (requestedName === undefined) return { caller: callerTenant };
  if (callerTenant !== undefined)
    throw new CommandRejectedError('forbidden', "Only the operator may set tenant. A key's tenant is its name.");
  const requested = normalizeName(requestedName);
  if (requested === '') throw new CommandRejectedError('invalid', 'tenant must not be blank.');
  return { requested };
}
