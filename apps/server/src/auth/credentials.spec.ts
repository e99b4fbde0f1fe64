import { configSchema } from '#libs/config';
import { createCredentials, mintBrowserToken } from './credentials.js';
import { deriveSigningKey, signToken } from './signed-token.js';

const OPERATOR_TOKEN = 'operator-token-for-tests';
const KEY_SECRET = 'bot-key-secret-for-tests';
const CLAIMS = { session: 'web:1', sender: { id: 'u1' } };

function createTestCredentials(keyOverrides = {}, token = OPERATOR_TOKEN) {
  const keys = { bot: { secret: KEY_SECRET, prefix: 'web:', ...keyOverrides } };
  return createCredentials({ config: configSchema.parse({ access: { keys } }), host: '127.0.0.1', token });
}

const credentials = createTestCredentials();
const mintToken = (ttlSeconds = 60) => mintBrowserToken(credentials.verifySecret(KEY_SECRET), CLAIMS, ttlSeconds);

it('maps each secret to its caller', () => {
  const kinds = [OPERATOR_TOKEN, KEY_SECRET, 'unknown'].map((secret) => credentials.verifySecret(secret)?.kind);
  expect(kinds).toEqual(['operator', 'key', undefined]);
});

it('rejects an unsafe configuration', () => {
  expect(() => createTestCredentials({}, ' ')).toThrow('access.keys needs STEERQ_TOKEN');
  expect(() => createTestCredentials({}, 'café')).toThrow('must be printable ASCII');
  expect(() => createTestCredentials({}, ` ${'x'.repeat(15)} `)).toThrow('at least 16 characters, and has 15');
  expect(createTestCredentials({}, 'x'.repeat(16))).toBeDefined();
  expect(() => createTestCredentials({ secret: OPERATOR_TOKEN })).toThrow('must differ from STEERQ_TOKEN');
});

it('rejects two keys that would be one tenant', () => {
  const key = { secret: KEY_SECRET, prefix: '' };
  expect(() => configSchema.parse({ access: { keys: { Shop: key, shop: key } } })).toThrow(
    'Shop and shop would be one tenant',
  );
});

it('accepts a browser token on another replica', async () => {
  const { token, expiresAt } = await mintToken();
  expect(await createTestCredentials().verifyBrowserToken(token)).toMatchObject({
    kind: 'browser',
    ...CLAIMS,
    expiresAt,
  });
});

it('reports a browser token as expired only if its signature is valid', async () => {
  expect(await credentials.verifyBrowserToken((await mintToken(-2)).token)).toBe('expired');
  const otherCredentials = createTestCredentials({}, `${OPERATOR_TOKEN}-2`);
  expect(await otherCredentials.verifyBrowserToken((await mintToken(-2)).token)).toBe('wrong');
});

it("revokes browser tokens when a secret or the key's prefix changes", async () => {
  const { token } = await mintToken();
  expect(await createTestCredentials({ secret: `${KEY_SECRET}-2` }).verifyBrowserToken(token)).toBe('wrong');
  expect(await createTestCredentials({}, `${OPERATOR_TOKEN}-2`).verifyBrowserToken(token)).toBe('wrong');
  await expect(createTestCredentials({ prefix: 'app:' }).verifyBrowserToken(token)).rejects.toThrow('"app:"');
});

it('keeps the tenant and the browser tokens of a key whose secret is rotated', async () => {
  const secret = 'the-next-secret-for-tests';
  const rotated = createTestCredentials({ secret, previousSecret: KEY_SECRET });
  expect([secret, KEY_SECRET].map((candidate) => rotated.verifySecret(candidate).tenant)).toEqual(['bot', 'bot']);
  expect(await rotated.verifyBrowserToken((await mintToken()).token)).toMatchObject({ tenant: 'bot' });
});

it('does not confuse login cookies with browser tokens', async () => {
  const cookie = await credentials.createLoginCookie();
  expect(await credentials.verifyLoginCookie(cookie)).toMatchObject({ kind: 'operator' });
  expect(await credentials.verifyBrowserToken(cookie)).toBe('wrong');
  expect(await credentials.verifyLoginCookie((await mintToken()).token)).toBe('wrong');
});

it('treats a login cookie without an id as expired', async () => {
  const { token } = await signToken({ name: 'login', signingKey: deriveSigningKey(OPERATOR_TOKEN, 'login') }, {}, 60);
  expect(await credentials.verifyLoginCookie(token)).toBe('expired');
});
