import { mkdtempDisposableSync } from 'node:fs';
import { mkdtempDisposable, readFile, rename, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { AwsClient } from 'aws4fetch';
import { Client } from '#libs/client';
import { getSessionKeys } from '#libs/event-store';
import { createFileName, getFilePrefix } from '../../libs/retention/src/archive/blob-store.ts';
import { DirectoryBlobStore } from '../../libs/retention/src/archive/directory-blob-store.ts';
import { S3BlobStore } from '../../libs/retention/src/archive/s3-blob-store.ts';
import { describeWithConda, installFromCondaForge, useProgram } from '../support/external-programs.ts';
import {
  replyWithEcho,
  SteerqProcess,
  TestProcess,
  findStablePort,
  waitUntil,
  type Cluster,
  type Session,
} from '../support/index.ts';
import { FakeWebhookEndpoint } from '../support/platforms/fake-webhook-endpoint.ts';
import { findKeysContaining } from '../support/redis-dump.ts';
import { useCluster } from '../support/use-cluster.ts';

const ARCHIVE_ERROR = "The session's archive cannot be used now. The server's log has the cause.";
const afterIdleMs = 1000;
const picture = { mediaType: 'image/png', data: Buffer.from('89504e470d0a1a0a00ff', 'hex').toString('base64') };

const createClient = (cluster: Cluster) => new Client({ url: cluster.api.getNextUrl() });
const getListItem = async (cluster: Cluster, { key }: Session) =>
  (await createClient(cluster).sessions({ search: key })).sessions[0];
const waitUntilArchived = (cluster: Cluster, session: Session) =>
  waitUntil(async () => (await getListItem(cluster, session)).archived);

const listDirectoryFiles = async (directory: string, { key }: Session) =>
  (await DirectoryBlobStore.openDirectory(directory)).listFiles(getFilePrefix(key));

async function createAnsweredSession(cluster: Cluster, fields = {}) {
  const session = cluster.createSession();
  session.model.setHandler(replyWithEcho);
  await session.ask('secret', { id: 'first', ...fields });
  return session;
}

describeWithConda('with an S3 bucket', () => {
  const weed = useProgram(() => installFromCondaForge('seaweedfs', 'weed'));
  const s3 = { url: '', prefix: 'steerq/sessions', accessKeyId: 'example', secretAccessKey: 'example-secret' };
  let server: TestProcess;
  let serverDirectory;

  beforeAll(async () => {
    serverDirectory = await mkdtempDisposable(join(tmpdir(), 'steerq-s3-'));
    const directory = serverDirectory.path;
    const credentials = [{ accessKey: s3.accessKeyId, secretKey: s3.secretAccessKey }];
    await writeFile(
      join(directory, 's3.json'),
      JSON.stringify({ identities: [{ name: 'test', credentials, actions: ['Admin'] }] }),
    );
    const flags = {
      dir: directory,
      ip: '127.0.0.1',
      s3: true,
      's3.config': 's3.json',
      's3.port.iceberg': 0,
      'master.telemetry': false,
    };
    for (const part of ['master', 'volume', 'filer', 's3'])
      for (const port of ['port', 'port.grpc']) flags[`${part}.${port}`] = await findStablePort();
    for (const part of ['filer', 's3']) flags[`${part}.localSocket`] = join(directory, `${part}.sock`);
    const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
    server = new TestProcess(weed.path, ['server', '-master.volumeSizeLimitMB=16', '-master.raftHashicorp', ...args], {
      cwd: directory,
    });
    s3.url = `http://127.0.0.1:${flags['s3.port']}/archive`;
    const admin = new AwsClient({ ...s3, service: 's3' });
    const tryCreateBucket = () =>
      admin.fetch(s3.url, { method: 'PUT' }).then(
        ({ ok }) => ok,
        () => false,
      );
    await waitUntil(tryCreateBucket, { timeoutMs: 50_000 });
  });
  // The worker archives a session, and another process restores it.
  const cluster = useCluster({ apis: 1, workers: 1, config: { archive: { s3, afterIdleMs } } });
  afterAll(async () => {
    await server.kill();
    await serverDirectory.remove();
  });
  const listFiles = ({ key }: Session) => new S3BlobStore(s3).listFiles(getFilePrefix(key));

  it('moves an idle session out of Redis, and restores all of it for its next message', async () => {
    const session = await createAnsweredSession(cluster, { attachments: [picture] });
    const { thread, meta, shard } = getSessionKeys(session.key);
    await cluster.redis.call('RPUSH', thread, 'one', 'two');
    const [listItem, first, before] = [
      await getListItem(cluster, session),
      await session.getMessage({ id: 'first' }),
      await session.getEvents(),
    ];
    const exported = await createClient(cluster).session(session.key).export();

    await waitUntilArchived(cluster, session);
    expect(await getListItem(cluster, session)).toEqual({ ...listItem, archived: true });
    expect(await findKeysContaining(cluster.redis.url, session.key)).toEqual([
      shard.archivedKey,
      shard.directoryKey,
      meta,
    ]);
    expect(await findKeysContaining(cluster.redis.url, 'secret')).toEqual([]);
    const [file] = await listFiles(session);
    expect(gunzipSync(await new S3BlobStore(s3).getFile(file)).toString()).toBe(exported);

    expect((await session.ask('next')).seq).toBe(before.length + 1);
    expect(session.model.all[1].body.messages[0]).toEqual(session.model.all[0].body.messages[0]);
    expect(await session.send('secret', { id: 'first', attachments: [picture] })).toEqual({
      ...first,
      duplicate: true,
    });
    expect(await cluster.redis.call('LRANGE', thread, 0, -1)).toEqual(['one', 'two']);

    await waitUntilArchived(cluster, session);
    await waitUntil(async () => !(await listFiles(session)).includes(file));
    expect(await listFiles(session)).toHaveLength(1);
  });

  it('restores a session for every kind of read', async () => {
    const reads = [
      (session) => session.getView(),
      (session) => session.getEvents(),
      (session) => session.getMessage({ id: 'first' }),
      (session) => createClient(cluster).session(session.key).export(),
      (session, { attachments }) => createClient(cluster).session(session.key).attachment(attachments[0].id),
    ];
    await Promise.all(
      reads.map(async (read) => {
        const session = await createAnsweredSession(cluster, { attachments: [picture] });
        const message = await session.getMessage({ id: 'first' });
        const before = await read(session, message);
        await waitUntilArchived(cluster, session);
        expect(await read(session, message)).toEqual(before);
      }),
    );
  });

  it('erases a session from the bucket, with any file that a crash left there', async () => {
    const session = await createAnsweredSession(cluster);
    await waitUntilArchived(cluster, session);
    const deploymentId = await cluster.redis.call('GET', 'steerq:deployment');
    await new S3BlobStore(s3).putFile(createFileName(session.key, deploymentId), Buffer.from('secret'));

    expect(await createClient(cluster).session(session.key).erase()).toBe(true);
    expect(await listFiles(session)).toEqual([]);
    expect(await findKeysContaining(cluster.redis.url, session.key)).toEqual([]);
    expect(await findKeysContaining(cluster.redis.url, getFilePrefix(session.key))).toEqual([]);
  });

  it('reports the S3 error code, and no secret', async () => {
    await expect(new S3BlobStore({ ...s3, secretAccessKey: 'wrong' }).getFile('a')).rejects.toEqual(
      new Error('The bucket returned HTTP 403 SignatureDoesNotMatch.'),
    );
  });
});

const webhook = await new FakeWebhookEndpoint().start();
afterAll(() => webhook.stop());

describe('with a directory, and expiry', () => {
  const temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), 'steerq-archive-'));
  const directory = temporaryDirectory.path;
  const cluster = useCluster({
    config: {
      archive: { directory, afterIdleMs },
      expiry: { afterIdleMs: 5000 },
      channels: { webhook: webhook.config },
    },
  });
  afterAll(() => temporaryDirectory.remove());
  const listFiles = (session: Session) => listDirectoryFiles(directory, session);

  it('answers 503 and loses nothing while a file cannot be read', async () => {
    const session = await createAnsweredSession(cluster);
    await waitUntilArchived(cluster, session);
    const path = join(directory, (await listFiles(session))[0]);
    await rename(path, join(directory, 'moved'));
    const { status, body } = await session.postMessage('next', { id: 'next' });
    await rename(join(directory, 'moved'), path);

    expect([status, body.detail]).toEqual([503, ARCHIVE_ERROR]);
    await session.send('next', { id: 'next' });
    expect((await session.getOutcome()).statuses).toEqual({ secret: 'answered', next: 'answered' });
  });

  it('expires an idle session with its failed jobs, and neither archives nor expires one with work in it', async () => {
    const [running, waiting] = [cluster.createSession(), cluster.createSession()];
    const tool = await running.startRunAtToolCall('A');
    await createClient(cluster).session(waiting.key).pause();
    await waiting.send('A');
    const idle = await createAnsweredSession(cluster);
    webhook.injectedResponses.set(idle.key, [{ status: 410 }]);
    await idle.ask('/status', { route: { channel: 'webhook' } });
    await idle.waitForEvent('delivery.failed');

    await waitUntilArchived(cluster, idle);
    await waitUntil(async () => (await findKeysContaining(cluster.redis.url, idle.key)).length === 0);
    await waitUntil(async () => (await listFiles(idle)).length === 0);
    expect([await listFiles(running), await listFiles(waiting), tool.isAborted]).toEqual([[], [], false]);
    expect([(await getListItem(cluster, running)).state, (await getListItem(cluster, waiting)).waiting]).toEqual([
      'running',
      1,
    ]);
    await Promise.all([running.stop(), waiting.stop()]);
  });
});

describe('with a directory', () => {
  const temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), 'steerq-archive-'));
  const directory = temporaryDirectory.path;
  const cluster = useCluster({ config: { archive: { directory, afterIdleMs } } });
  afterAll(() => temporaryDirectory.remove());

  it('reports a session whose file cannot be read in a bulk retry, and retries the others', async () => {
    const sessions = [cluster.createSession(), cluster.createSession(), cluster.createSession()];
    const [unreadable, retriedByApi, retriedByCli] = sessions;
    for (const session of sessions) {
      session.model.setHandler((request) => request.sendError(401));
      await session.ask('A', { id: 'first', tenant: session === retriedByCli ? 'cli' : 'api' });
      session.model.setHandler(replyWithEcho);
    }
    await waitUntilArchived(cluster, unreadable);
    const path = join(directory, (await listDirectoryFiles(directory, unreadable))[0]);
    const bytes = await readFile(path);
    await writeFile(path, bytes.subarray(0, 20));

    const report = await createClient(cluster).retryFailures({ status: 'failed', tenant: 'api' });
    const cli = new SteerqProcess(['retry', '--since', '1h', '--url', cluster.api.getNextUrl()]);
    const { code } = await cli.waitForExit();
    await writeFile(path, bytes);

    expect(report).toMatchObject({ count: 1, rejections: [{ sessionKey: unreadable.key, error: ARCHIVE_ERROR }] });
    expect([code, cli.output.split('\n')]).toEqual([
      1,
      [`${unreadable.key}  ${ARCHIVE_ERROR}`, 'Retried 1 message in 1 session.', 'Could not read 1 session.', ''],
    ]);
    for (const session of [retriedByApi, retriedByCli])
      expect(await session.waitForEvent('run.ended', 2)).toMatchObject({ outcome: 'completed' });
  });
});
