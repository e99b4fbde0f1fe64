import { createHmac, hkdfSync } from 'node:crypto';

const DECRYPTION_OPTIONS = { keyManagementAlgorithms: ['dir'], contentEncryptionAlgorithms: ['A256GCM'] };

// Loaded on first use: a service with no browsers never needs it.
const loadJose = (): Promise<typeof import('jose')> => import('jose');

/** Every replica derives the same key from the same secrets, and changing one of them revokes what it signed. */
export const deriveSigningKey = (operatorToken: string, ...purpose: string[]): Uint8Array =>
  new Uint8Array(createHmac('sha256', operatorToken).update(JSON.stringify(purpose)).digest());

export interface Signer {
  name: string;
  signingKey: Uint8Array;
}

export interface SignedToken {
  token: string;
  /** In milliseconds since the Unix epoch. */
  expiresAt: number;
}

export async function signToken(signer: Signer, claims: object, ttlSeconds: number): Promise<SignedToken> {
  const { SignJWT } = await loadJose();
  const exp = getExpirationClaim(ttlSeconds);
  const jwt = new SignJWT({ ...claims, exp }).setProtectedHeader({ alg: 'HS256', kid: signer.name });
  return { token: await jwt.sign(signer.signingKey), expiresAt: exp * 1000 };
}

/** As `signToken`, but the token's holder cannot read `claims`. */
export async function encryptToken(signer: Signer, claims: object, ttlSeconds: number): Promise<SignedToken> {
  const { EncryptJWT } = await loadJose();
  const exp = getExpirationClaim(ttlSeconds);
  const jwt = new EncryptJWT({ ...claims, exp }).setProtectedHeader({ alg: 'dir', enc: 'A256GCM', kid: signer.name });
  return { token: await jwt.encrypt(deriveEncryptionKey(signer)), expiresAt: exp * 1000 };
}

const getExpirationClaim = (ttlSeconds: number): number => Math.ceil(Date.now() / 1000) + ttlSeconds;

const deriveEncryptionKey = ({ signingKey }: Signer): Uint8Array =>
  new Uint8Array(hkdfSync('sha256', signingKey, '', 'encryption', 32));

/** An `expired` credential is authentic, so it does not count as a guess. */
export type Verification<Result> = Result | 'expired' | 'wrong';

interface VerifiedToken<Claims, TokenSigner> {
  signer: TokenSigner;
  claims: Claims;
  expiresAt: number;
}

/** Resolves to `wrong` for a token that is malformed or signed by none of `signers`. */
export async function verifyToken<Claims, TokenSigner extends Signer>(
  token: string,
  signers: readonly TokenSigner[],
): Promise<Verification<VerifiedToken<Claims, TokenSigner>>> {
  const { decodeProtectedHeader, errors, jwtDecrypt, jwtVerify } = await loadJose();
  for (const signer of signers) {
    try {
      const { kid, enc } = decodeProtectedHeader(token);
      if (kid !== signer.name) continue;
      const { payload } = enc
        ? await jwtDecrypt<Claims & { exp: number }>(token, deriveEncryptionKey(signer), DECRYPTION_OPTIONS)
        : await jwtVerify<Claims & { exp: number }>(token, signer.signingKey, { algorithms: ['HS256'] });
      return { signer, claims: payload, expiresAt: payload.exp * 1000 };
    } catch (error) {
      // jose verifies the signature before the claims.
      if (error instanceof errors.JWTExpired) return 'expired';
      // A key that is being rotated has two signers.
      if (!(error instanceof errors.JWSSignatureVerificationFailed || error instanceof errors.JWEDecryptionFailed))
        break;
    }
  }
  return 'wrong';
}
