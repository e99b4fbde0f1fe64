import { execFileSync } from 'node:child_process';
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '#libs/client';
import { configSchema } from '#libs/config';
import { RedisConnections } from '#libs/redis';
import { RedisServer, findStablePort, SteerqProcess, waitUntil } from '../support/index.ts';

const temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), 'steerq-tls-'));
const directory = temporaryDirectory.path;
const [cert, key] = [join(directory, 'cert.pem'), join(directory, 'key.pem')];
const tls = { ca: cert, cert, key };
/** The ACL rule from the manual. */
const ACL = /^ACL SETUSER (.*)$/m.exec(readFileSync('docs/redis.md', 'utf8'))![1].split(' ');
const LOGIN = 'steerq:PASSWORD';

const servers: RedisServer[] = [];
const urls: Record<string, string> = {};

/** It keeps its plain port, for the test's own commands. */
async function startTlsServer(settings = {}, sentinelConfig?: string) {
  const tlsPort = await findStablePort();
  const files = { 'tls-cert-file': cert, 'tls-key-file': key, 'tls-ca-cert-file': cert };
  const server = await RedisServer.start({ 'tls-port': String(tlsPort), ...files, ...settings }, { sentinelConfig });
  servers.push(server);
  await server.call('ACL', 'SETUSER', ...(sentinelConfig ? ['watcher', 'on', '>other', '&*', '+@all'] : ACL));
  if (/redis_version:7\.0\./.test(await server.call('INFO', 'server')))
    await server.call('ACL', 'SETUSER', 'steerq', '+config|get');
  return { server, address: `127.0.0.1:${tlsPort}`, tlsPort };
}

beforeAll(async () => {
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=example -addext subjectAltName=IP:127.0.0.1'.split(' ');
  execFileSync('openssl', [...request, '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const busPort = String(await findStablePort());
  const [single, node] = await Promise.all([
    startTlsServer(),
    startTlsServer({
      'cluster-enabled': 'yes',
      'tls-cluster': 'yes',
      'cluster-port': busPort,
      'cluster-announce-ip': '127.0.0.1',
    }),
  ]);
  const sentinel = await startTlsServer(
    { 'tls-replication': 'yes' },
    `sentinel monitor main 127.0.0.1 ${single.tlsPort} 1\n`,
  );
  await node.server.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
  await waitUntil(async () => String(await node.server.call('CLUSTER', 'INFO')).includes('cluster_state:ok'));
  urls.single = `rediss://${LOGIN}@${single.address}`;
  urls.cluster = `rediss+cluster://${LOGIN}@${node.address}`;
  urls.sentinel = `rediss+sentinel://${LOGIN}@${sentinel.address}/main?sentinelUsername=watcher&sentinelPassword=other`;
});

afterAll(async () => {
  await Promise.all(servers.map((server) => server.stop()));
  temporaryDirectory.remove();
});

it.each(['single', 'cluster', 'sentinel'])('serves over mutual TLS as a limited user: %s', async (topology) => {
  const config = { redis: { tls: { ca: 'cert.pem', cert: 'cert.pem', key: 'key.pem' } } };
  writeFileSync(join(directory, 'steerq.json'), JSON.stringify(config));
  const args = ['serve', '--port', '0', '--config', join(directory, 'steerq.json')];
  const steerq = await new SteerqProcess(args, { STEERQ_REDIS_URL: urls[topology] }).waitUntilListening();
  try {
    const client = new Client({ url: steerq.url, retryForMs: 0 });
    const session = client.session(topology);
    await session.send('A');
    const waiting = await session.send({ text: 'B', mode: 'followup' });
    await session.stop();
    expect((await session.wait(waiting.id)).status).toBe('cancelled');
    await client.session('copy').import(await session.export());
    expect((await client.sessions()).sessions.map(({ key }) => key).sort()).toEqual(['copy', topology].sort());
    expect([await session.erase(), await client.session('copy').erase()]).toEqual([true, true]);
    expect((await fetch(`${steerq.url}/admin/queues/api/queues`)).status).toBe(200);
    expect(await steerq.terminate()).toEqual({ code: 0, signal: null });
  } finally {
    await steerq.kill();
  }
  // steerq tries to read `appendfsync`, and uses WAITAOF where it may not.
  for (const server of servers)
    expect((await server.call('ACL', 'LOG')).filter((entry) => !entry.includes('config|get'))).toEqual([]);
});

it('says why it cannot connect, and never shows the password', async () => {
  const getConnectionError = (url: string, redis: object = { tls }) =>
    RedisConnections.openConnections(url, configSchema.parse({ redis })).catch(({ message }) =>
      message.replace(/127[\d.:]+\d/, 'HOST'),
    );
  const replacePassword = (url: string) => url.replace('PASSWORD', 'wrong');
  const denied = 'Cannot use the Redis at HOST: WRONGPASS invalid username-password pair or user is disabled.';

  expect(
    await Promise.all([
      getConnectionError(replacePassword(urls.single)),
      getConnectionError(replacePassword(urls.cluster)),
      getConnectionError(replacePassword(urls.sentinel)),
      getConnectionError(urls.single, {}),
      getConnectionError(urls.cluster, {}),
      getConnectionError(urls.cluster.replace('+cluster', '')),
      getConnectionError(urls.single.replace('rediss', 'rediss+cluster')),
      getConnectionError(urls.sentinel.replace('/main', '/other')),
      getConnectionError(servers.at(-1)!.url),
    ]),
  ).toEqual([
    denied,
    denied,
    denied,
    expect.stringContaining('self-signed certificate'),
    expect.stringContaining('self-signed certificate'),
    'This is a cluster. Start STEERQ_REDIS_URL with redis+cluster://.',
    'Cannot use the Redis at HOST: ERR This instance has cluster support disabled',
    expect.stringContaining('ERR No such master with that name'),
    'This is a sentinel. Write STEERQ_REDIS_URL as redis+sentinel://host:port/NAME.',
  ]);
});
