import type { MessageSource } from '#libs/ingestion';
import {
  CommandRejectedError,
  isSameRoute,
  isSameSender,
  type Message,
  type Route,
  type Sender,
  type ViewName,
} from '#libs/session';

export interface OperatorCaller {
  kind: 'operator';
  tenant?: undefined;
  login?: Login;
}

/** One login cookie. */
export interface Login {
  id: string;
  expiresAt: number;
}

export type LoginCaller = OperatorCaller & { login: Login };

/** A bot with one of `access.keys`. It accesses the sessions under `prefix`, and is trusted to name each sender. */
export interface KeyCaller {
  kind: 'key';
  name: string;
  tenant: string;
  prefix: string;
  agents: readonly string[];
  signingKey: Uint8Array;
}

export interface BrowserClaims {
  session: string;
  sender: Sender;
  route?: Route;
  agent?: string;
  /** Only the application that embeds steerq may name one. */
  tenant?: string;
  /** `chat` if absent. */
  view?: ViewName;
  /** The private context of its messages. */
  context?: unknown;
}

/** The holder of a token that a key minted. */
export interface BrowserCaller extends BrowserClaims {
  kind: 'browser';
  /** The token's `tenant`, or else that of its key. */
  tenant: string;
  expiresAt: number;
  /** The token's `agent`, or else the agents of its key. */
  agents: readonly string[];
}

export type Caller = OperatorCaller | KeyCaller | BrowserCaller;

export const OPERATOR: OperatorCaller = { kind: 'operator' };
/** The application that embeds steerq. It is compared by identity, and has every permission. */
export const HOST: OperatorCaller = { ...OPERATOR };

export function assertSessionAccess(caller: Caller, sessionKey: string): void {
  if (caller.kind === 'key' && !sessionKey.startsWith(caller.prefix))
    throw new CommandRejectedError(
      'forbidden',
      `This key may access only sessions that start with ${JSON.stringify(caller.prefix)}.`,
    );
  if (caller.kind === 'browser' && sessionKey !== caller.session)
    throw new CommandRejectedError('forbidden', 'This token is for another session.');
}

/** When the caller's credential expires. The operator's token and a key never do. */
export function getExpiryTime(caller: Caller): number {
  if (caller.kind === 'key') return Infinity;
  return caller.kind === 'browser' ? caller.expiresAt : (caller.login?.expiresAt ?? Infinity);
}

export function hasFullView(caller: Caller): boolean {
  return caller.kind !== 'browser' || caller.view === 'full';
}

/** `undefined` allows every agent. */
export function getAllowedAgents(caller: Caller): readonly string[] | undefined {
  return caller.kind === 'operator' ? undefined : caller.agents;
}

export function createMessageSource(caller: Caller, traceparent?: string): MessageSource {
  if (caller.kind === 'operator') return { caller: caller.kind, traceparent, canUseBots: true };
  return { caller: caller.kind, traceparent, agents: caller.agents, tenant: caller.tenant };
}

/** Sets the sender, route, agent and private context of a browser's request from its token. Throws if `body` has other values. */
export function applyBrowserClaims<Body extends Partial<Omit<BrowserClaims, 'session' | 'view' | 'tenant'>>>(
  caller: Caller,
  body: Body,
): Body {
  if (caller.kind !== 'browser') return body;
  const { sender, route, agent, context } = caller;
  if (body.context !== undefined)
    throw new CommandRejectedError('forbidden', 'A browser cannot send a context. Mint it into the token.');
  if ((body.agent ?? agent) !== agent)
    throw new CommandRejectedError('forbidden', 'This token sets the agent, so omit it.');
  if (!isSameSender(body.sender ?? sender, sender) || !isSameRoute(body.route ?? route, route))
    throw new CommandRejectedError('forbidden', 'This token sets the sender and the route, so omit them.');
  return { ...body, sender, route, agent, context };
}

/** The role must match too, because a waiting message keeps the tools of the role that sent it. */
export function assertIsAuthor(browser: BrowserCaller, { sender, route }: Pick<Message, 'sender' | 'route'>): void {
  if (sender?.id !== browser.sender.id || sender?.role !== browser.sender.role || !isSameRoute(route, browser.route))
    throw new CommandRejectedError(
      'forbidden',
      'This token may change only the messages and tasks of its own sender, role and route.',
    );
}
