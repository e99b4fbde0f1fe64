import { parseRedisUrl } from './redis-url.js';

const DEFAULTS = { topology: 'single', tls: false, db: 0, family: 0 };

it.each([
  ['redis://cache', { addresses: [{ host: 'cache', port: 6379 }] }],
  [' REDISS://[::1]:6380/2 ', { tls: true, db: 2, addresses: [{ host: '::1', port: 6380 }] }],
  ['redis://:p%2Fa:s@s@h:1?family=6', { password: 'p/a:s@s', family: 6, addresses: [{ host: 'h', port: 1 }] }],
  [
    'redis+cluster://app:a/b+c=@a:1, b/',
    {
      topology: 'cluster',
      username: 'app',
      password: 'a/b+c=',
      addresses: [
        { host: 'a', port: 1 },
        { host: 'b', port: 6379 },
      ],
    },
  ],
  [
    'rediss+sentinel://a/main/3?sentinelPassword=s%40',
    {
      topology: 'sentinel',
      tls: true,
      name: 'main',
      db: 3,
      sentinelPassword: 's@',
      addresses: [{ host: 'a', port: 26379 }],
    },
  ],
])('parses %s', (url, expected) => expect(parseRedisUrl(url)).toEqual({ ...DEFAULTS, ...expected }));

it.each([
  ['http://:secret@a', 'must look like redis://host:6379'],
  ['redis://:secret@a,b', 'names several hosts'],
  ['redis://:secret@a:70000', 'must give each address as host:port'],
  ['redis://:secret%@a', 'has a "%" that must be written "%25"'],
  ['redis://:secret@a/main', "must give a database's number"],
  ['redis://a?password=secret', 'takes only db and family in its query'],
  ['redis+cluster://:secret@a/1', 'a cluster has only database 0'],
  ['redis+sentinel://:secret@a', 'must end with /NAME'],
])('rejects %s without quoting it', (url, cause) => {
  expect(() => parseRedisUrl(url)).toThrow(cause);
  expect(() => parseRedisUrl(url)).not.toThrow('secret');
});
