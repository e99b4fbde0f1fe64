import { getProxyDispatcher } from './proxy-dispatcher.js';
import { getProxyEnvironment, PROXY_VARIABLE_PATTERN, readProxyServers, selectProxyServer } from './proxy-settings.js';

afterEach(() => {
  for (const name of Object.keys(process.env)) if (PROXY_VARIABLE_PATTERN.test(name)) delete process.env[name];
});

test('without a variable, clients keep their defaults', () => {
  expect([getProxyDispatcher(), getProxyEnvironment()]).toEqual([undefined, {}]);
});

test.each([
  ['https://a.test', '', 'secure.test:1'],
  ['wss://a.test', '', 'secure.test:1'],
  ['http://a.test', '', 'plain.test:2'],
  ['http://localhost:3', 'a.test', undefined],
  ['http://127.9.0.1', '', undefined],
  ['http://[::1]', '', undefined],
  ['http://[::ffff:127.0.0.1]', '', undefined],
  ['http://b.a.test', 'c.test, .A.test', undefined],
  ['http://ba.test', 'a.test', 'plain.test:2'],
  ['https://a.test', 'a.test:443', undefined],
  ['http://a.test', 'a.test:443', 'plain.test:2'],
  ['http://192.0.2.7', '192.0.2.0/24', undefined],
  ['http://192.0.2.7', '192.0.2.0/30,192.0.2.0/99', 'plain.test:2'],
  ['http://a.test', '*', undefined],
])('%s with NO_PROXY=%s uses the proxy %s', (target, directHosts, expectedHost) => {
  Object.assign(process.env, {
    https_proxy: 'secure.test:1',
    HTTP_PROXY: 'http://plain.test:2',
    NO_PROXY: directHosts,
  });
  expect(selectProxyServer(target)?.url.host).toBe(expectedHost);
});

test.each(['socks5://u:secret@p.test', 'http://u:secret@', 'u:secret%@p.test', 'u:1/secret@p.test'])(
  'rejects %s without quoting it',
  (value) => {
    process.env.HTTPS_PROXY = value;
    expect(readProxyServers).toThrow(/^HTTPS_PROXY(?!.*secret)/);
  },
);

test('a child process gets a full URL, and loopback in NO_PROXY', () => {
  Object.assign(process.env, { https_proxy: 'p.test:1', NO_PROXY: 'a.test' });
  expect(getProxyEnvironment()).toMatchObject({
    HTTPS_PROXY: 'http://p.test:1/',
    no_proxy: expect.stringMatching(/^localhost,127.*,a\.test$/),
  });
});
