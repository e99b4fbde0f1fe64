// Records two sessions that together contain every event type of 0.1.0, each as a JSON file of events and Redis commands.
// The processes are killed while each session has an active run and a waiting message.
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ChannelsCluster, FakeDiscord } from '../../support/platforms/index.ts';
import { getBody, Cluster, replyWithEcho, waitUntil, type Session } from '../../support/index.ts';
import { dumpRedis } from '../../support/redis-dump.ts';
import { NODE_OPTIONS } from './deployment.ts';

const createImageFields = (data: string) => ({
  attachments: [{ name: 'a.png', mediaType: 'image/png', data: btoa(data) }],
});

async function writeFixture(outputFile: string, cluster: Cluster, session: Session): Promise<void> {
  await session.startRunAtToolCall('Unfinished', { id: 'unfinished' });
  await session.send('Waiting', { id: 'waiting', mode: 'followup' });
  const events = await session.getEvents();
  await Promise.all(cluster.processes.map(({ steerq }) => steerq.kill()));
  const formatArray = (items: unknown[]) => `[\n${items.map((item) => JSON.stringify(item)).join(',\n')}\n]`;
  const json = `{"key":"${session.key}","events":${formatArray(events)},"redis":${formatArray(await dumpRedis(cluster.redis.url))}}\n`;
  writeFileSync(outputFile, json, { flag: 'wx' });
}

async function runQueueScenario(session: Session): Promise<void> {
  await session.ask('/queue debounce:0');
  (await session.startRunAtModelCall('Two tools')).callTools('work', 'read');
  const tools = [await session.tools.takeNext(), await session.tools.takeNext()];
  await session.edit(await session.send('A tpyo'), 'A typo');
  await session.withdraw(await session.send('Never mind'));
  await session.send('Collected', { mode: 'collect' });
  tools.find(({ report }) => report.name === 'read')!.returnResult();
  await session.waitForEvent('tool.returned');
  tools.find(({ report }) => report.name === 'work')!.returnResult();
  replyWithEcho(await session.model.takeNext());
  await session.model.takeNext();
  await session.stop();
  await session.waitUntilIdle();
}

async function runApprovalAndPauseScenario(session: Session): Promise<void> {
  const postRequest = (path: string, body?: object) => session.api.sendRequest('POST', `${session.path}/${path}`, body);
  (await session.startRunAtModelCall('Ask first')).callTools({ name: 'step', id: 'guarded' });
  await session.waitForEvent('run.released');
  await postRequest('approvals/guarded', { approve: true });
  (await session.tools.takeNext()).returnResult();
  replyWithEcho(await session.model.takeNext());
  await session.waitUntilIdle();
  await postRequest('pause');
  await session.send('A person, please');
  await postRequest('replies', { text: 'Here I am' });
  await postRequest('resume');
}

async function runCrashScenario(cluster: Cluster, session: Session): Promise<void> {
  let tool = await session.startRunAtToolCall('Survive this', {}, 'read');
  for (let crashCount = 0; crashCount < 2; crashCount++) {
    await cluster.findWorker(tool).kill();
    await cluster.resetFaults();
    tool = await session.tools.takeNext();
  }
  tool.returnResult();
  replyWithEcho(await session.model.takeNext());
  await session.waitUntilIdle();
}

async function runDeliveryScenario(
  { cluster }: ChannelsCluster,
  discord: FakeDiscord,
  session: Session,
): Promise<void> {
  const chat = discord.createChat();
  const fields = { route: { channel: 'discord', account: undefined, chat: chat.id } };
  const request = await session.startRunAtModelCall('To a chat', fields);
  request.streamText('Long');
  await session.waitForEvent('delivery.previewed');
  chat.injectedFaults.push(undefined, 'forbidden');
  request.sendReply(`\n\n${'word '.repeat(500)}`);
  await session.waitForEvent('delivery.failed');
  await waitUntil(async () => {
    getBody(await cluster.api.sendRequest('PUT', '/admin/queues/api/queues/deliveries.discord/retry/failed'), 200);
    return (await session.getEventsByType('delivery.retried')).length;
  });
  await session.waitForEvent('delivery.completed');
}

async function runHistoryScenario(cluster: Cluster, session: Session): Promise<void> {
  cluster.model.resetHistory(session.key);
  await session.ask('/new');
  cluster.model.handler = (request) => {
    cluster.model.resetHistory(session.key);
    if (JSON.stringify(request.body).includes(`base64,${btoa('bad')}`)) request.sendError(400);
    else replyWithEcho(request);
  };
  await session.ask('A bad picture', createImageFields('bad'));
  await session.waitUntilIdle();
  cluster.model.handler = undefined;
  await session.send('/compact');
  (await session.model.takeNext()).sendReply(`The gist of ${session.key}`);
  await session.waitUntilIdle();
  replyWithEcho(await session.startRunAtModelCall('A good picture', { id: 'picture', ...createImageFields('good') }));
  await session.waitUntilIdle();
}

async function recordNativeSession(outputFile: string): Promise<void> {
  const discord = new FakeDiscord();
  const bots = await new ChannelsCluster([discord], {
    env: { NODE_OPTIONS },
    config: { tools: { approval: ['step'] } },
  }).start();
  const { cluster } = bots;
  cluster.model.handler = undefined;
  const session = cluster.createSession('session-native');
  await runQueueScenario(session);
  await runApprovalAndPauseScenario(session);
  await runCrashScenario(cluster, session);
  await runDeliveryScenario(bots, discord, session);
  await runHistoryScenario(cluster, session);
  await writeFixture(outputFile, cluster, session);
  await bots.stop();
}

async function recordCodexSession(outputFile: string): Promise<void> {
  const tapDirectory = mkdtempSync(join(tmpdir(), 'steerq-tap-'));
  const command = join(tapDirectory, 'tap.mjs');
  symlinkSync(join(import.meta.dirname, '../../fixtures/codex-tap.mjs'), command);
  const config = { runtime: { kind: 'codex', command }, messages: { queue: { debounceMs: 0 } } } as const;
  const cluster = await new Cluster({ apis: 1, workers: 1, env: { NODE_OPTIONS }, config }).start();
  const session = cluster.createSession('session-codex');

  const first = await session.startRunAtModelCall('First');
  await session.send('REFUSED');
  await session.waitForEvent('steering.refused');
  replyWithEcho(first);
  replyWithEcho(await session.model.takeNext());
  await session.send('/compact');
  (await session.model.takeNext()).sendReply('The gist');
  await session.waitUntilIdle();
  await writeFixture(outputFile, cluster, session);
  await cluster.stop();
  rmSync(tapDirectory, { recursive: true });
}

/** Rejects if an output file exists. */
export async function recordEventTypes(outputPrefix: string): Promise<void> {
  await recordNativeSession(`${outputPrefix}-native.json`);
  await recordCodexSession(`${outputPrefix}-codex.json`);
}
