import { applyBrowserClaims, assertIsAuthor, assertSessionAccess, OPERATOR } from './caller.js';
import { assertPermission } from './permission.js';

const KEY = { kind: 'key', prefix: 'web:' };
const CLAIMS = { sender: { id: 'u1', role: 'guest' }, route: { chat: '1' }, agent: 'sales' };
const BROWSER = { kind: 'browser', session: 'web:1', ...CLAIMS };

function isAllowed(assertAllowed) {
  try {
    assertAllowed();
    return true;
  } catch (error) {
    if (error.code !== 'forbidden') throw error;
    return false;
  }
}

const getAllowedKinds = (assertAllowed) =>
  [OPERATOR, KEY, BROWSER].filter((caller) => isAllowed(() => assertAllowed(caller))).map(({ kind }) => kind);

it.each([
  ['session.use', ['operator', 'key', 'browser']],
  ['session.manage', ['operator', 'key']],
  ['session.list', ['operator', 'key']],
  ['token.mint', ['key']],
  ['admin', ['operator']],
])('grants the permission %s to %j', (permission, expectedKinds) => {
  expect(getAllowedKinds((caller) => assertPermission(caller, permission))).toEqual(expectedKinds);
});

it.each([
  ['web:1', ['operator', 'key', 'browser']],
  ['web:10', ['operator', 'key']],
  ['app:web:1', ['operator']],
])('grants access to the session %s to %j', (sessionKey, expectedKinds) => {
  expect(getAllowedKinds((caller) => assertSessionAccess(caller, sessionKey))).toEqual(expectedKinds);
});

it("applies a browser's claims to its request", () => {
  expect(applyBrowserClaims(BROWSER, { text: 'A' })).toEqual({ text: 'A', ...CLAIMS });
  expect(applyBrowserClaims(BROWSER, CLAIMS)).toEqual(CLAIMS);
});

it.each([{ agent: 'support' }, { sender: { id: 'u1' } }, { route: { chat: '2' } }])(
  'does not let a browser send %j',
  (body) => {
    expect(getAllowedKinds((caller) => applyBrowserClaims(caller, body))).toEqual(['operator', 'key']);
  },
);

it('identifies an author by sender id, role and route', () => {
  const overrides = [{}, { sender: { id: 'u2', role: 'guest' } }, { sender: { id: 'u1' } }, { route: undefined }];
  const results = overrides.map((fields) => isAllowed(() => assertIsAuthor(BROWSER, { ...CLAIMS, ...fields })));
  expect(results).toEqual([true, false, false, false]);
});
