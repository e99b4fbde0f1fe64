import { hash, randomUUID } from 'node:crypto';
import { StartError } from '#libs/common';
import { getAgentConfigs, normalizeName, type Config } from '#libs/config';
import { assertAgentAllowed, CommandRejectedError, DEFAULT_TENANT } from '#libs/session';
import {
  assertSessionAccess,
  OPERATOR,
  type BrowserCaller,
  type BrowserClaims,
  type KeyCaller,
  type LoginCaller,
  type OperatorCaller,
} from './caller.js';
import { isLoopback } from './network.js';
import { assertOperatorToken } from './operator-token.js';
import {
  deriveSigningKey,
  encryptToken,
  signToken,
  verifyToken,
  type SignedToken,
  type Signer,
  type Verification,
} from './signed-token.js';

export const LOGIN_TTL_SECONDS = 12 * 60 * 60;

export interface CredentialsOptions {
  config: Config;
  /** The address that the server listens on. An embedded server has none. */
  host?: string;
  /** The operator token. */
  token?: string;
}

/** Maps a secret, a browser token or a login cookie to its caller. It is stateless, so every replica agrees. */
export class Credentials {
  private readonly callersBySecretHash = new Map<string, OperatorCaller | KeyCaller>();
  private readonly keys: KeyCaller[] = [];
  private readonly loginSigner: Signer;
  /** Signs the browser tokens of the application that embeds steerq. It has no secret, so no request can use it. */
  readonly hostKey: KeyCaller;

  constructor(operatorToken: string, config: Config) {
    assertOperatorToken(operatorToken);
    this.callersBySecretHash.set(hashSecret(operatorToken), OPERATOR);
    this.loginSigner = { name: 'login', signingKey: deriveSigningKey(operatorToken, 'login') };
    this.hostKey = {
      kind: 'key',
      name: 'steerq:host',
      tenant: DEFAULT_TENANT,
      prefix: '',
      agents: [...getAgentConfigs(config).keys()],
      signingKey: deriveSigningKey(operatorToken, 'host'),
    };
    this.keys.push(this.hostKey);
    for (const [name, { prefix, agents, ...secrets }] of Object.entries(config.access.keys)) {
      for (const [field, secret] of Object.entries(secrets)) {
        if (this.verifySecret(secret))
          throw new StartError(
            `access.keys.${name}.${field} must differ from STEERQ_TOKEN and from every other key's.`,
          );
        const signingKey = deriveSigningKey(operatorToken, 'browser', name, secret);
        const key: KeyCaller = { kind: 'key', name, tenant: normalizeName(name), prefix, agents, signingKey };
        this.callersBySecretHash.set(hashSecret(secret), key);
        this.keys.push(key);
      }
    }
  }

  verifySecret(secret: string): OperatorCaller | KeyCaller | undefined {
    return this.callersBySecretHash.get(hashSecret(secret));
  }

  async verifyBrowserToken(token: string): Promise<Verification<BrowserCaller>> {
    const verified = await verifyToken<BrowserClaims, KeyCaller>(token, this.keys);
    if (typeof verified === 'string') return verified;
    const { session, sender, route, agent, view, context } = verified.claims;
    // The key's `prefix` or `agents` may have been restricted since the token was minted.
    assertClaimsAllowed(verified.signer, verified.claims);
    const agents = agent === undefined ? verified.signer.agents : [agent];
    const tenant = verified.claims.tenant ?? verified.signer.tenant;
    return {
      kind: 'browser',
      tenant,
      session,
      sender,
      route,
      agent,
      view,
      context,
      agents,
      expiresAt: verified.expiresAt,
    };
  }

  /** It does not check for revocation, which `LoginService` does. */
  async verifyLoginCookie(cookie: string): Promise<Verification<LoginCaller>> {
    const verified = await verifyToken<{ jti?: string }, Signer>(cookie, [this.loginSigner]);
    if (typeof verified === 'string') return verified;
    const { claims, expiresAt } = verified;
    // A cookie of 0.1.0 has no id, so it could not be revoked.
    return claims.jti ? { ...OPERATOR, login: { id: claims.jti, expiresAt } } : 'expired';
  }

  /** The cookie authenticates the operator, and does not contain the operator token. */
  async createLoginCookie(): Promise<string> {
    return (await signToken(this.loginSigner, { jti: randomUUID() }, LOGIN_TTL_SECONDS)).token;
  }
}

/** Returns `undefined` without `token`, and throws if the configuration is unsafe without one. */
export function createCredentials({ config, host, token }: CredentialsOptions): Credentials | undefined {
  const operatorToken = token?.trim();
  if (operatorToken) return new Credentials(operatorToken, config);
  if (host !== undefined && !isLoopback(host))
    throw new StartError(`Listening on ${host} opens steerq to other machines. Set STEERQ_TOKEN, or use 127.0.0.1.`);
  if (Object.keys(config.access.keys).length > 0)
    throw new StartError('access.keys needs STEERQ_TOKEN: without it, a request with no key may do anything.');
  return undefined;
}

export function mintBrowserToken(key: KeyCaller, claims: BrowserClaims, ttlSeconds: number): Promise<SignedToken> {
  assertClaimsAllowed(key, claims);
  if (!claims.sender.id)
    throw new CommandRejectedError(
      'invalid',
      'sender.id is required: it marks the messages that the token may change.',
    );
  return (claims.context === undefined ? signToken : encryptToken)(key, claims, ttlSeconds);
}

function assertClaimsAllowed(key: KeyCaller, { session, agent }: BrowserClaims): void {
  assertSessionAccess(key, session);
  if (agent !== undefined) assertAgentAllowed(agent, key.agents);
}

/** Secrets are looked up by hash, so that the lookup time does not reveal a matching prefix. */
function hashSecret(secret: string): string {
  return hash('sha256', secret, 'base64');
}
