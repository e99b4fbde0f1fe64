import { mkdtempDisposable, readdir, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Module } from '@nestjs/common';
import { configSchema } from '#libs/config';
import { IngestionModule } from '#libs/ingestion';
import { Account } from '../../libs/channels/src/account.ts';
import {
  BacklogRepository,
  MAX_BACKLOG_AGE_MS,
  MAX_BACKLOG_LENGTH,
} from '../../libs/channels/src/inbound/backlog.repository.ts';
import { ChatLineRepository } from '../../libs/channels/src/inbound/chat-line.repository.ts';
import { GroupHistoryService } from '../../libs/channels/src/inbound/group-history.service.ts';
import { Inbox } from '../../libs/channels/src/inbound/inbox.ts';
import { UpdateIngestionService } from '../../libs/channels/src/inbound/update-ingestion.service.ts';
import { ArchiveService } from '../../libs/retention/src/archive/archive.service.ts';
import { RedisServer, waitUntil } from '../support/index.ts';
import { openEventStore } from '../support/open-event-store.ts';

class InboundModule {}
Module({
  imports: [IngestionModule],
  providers: [UpdateIngestionService, BacklogRepository, GroupHistoryService, ChatLineRepository],
})(InboundModule);

const resources = new AsyncDisposableStack();
const notifiedChats = [];
let directory, store, backlogs, inbox;

beforeAll(async () => {
  directory = resources.use(await mkdtempDisposable(join(tmpdir(), 'steerq-backlog-'))).path;
  const server = resources.adopt(await RedisServer.start(), (redis) => redis.stop());
  const config = { archive: { directory }, channels: { telegram: { token: '1:a', allowFrom: ['*'] } } };
  store = resources.use(await openEventStore(server.url, { config, imports: [InboundModule] }));
  const platform = { getBotUser: async () => ({ id: '1', name: 'bot' }), addReaction: async () => {} };
  const account = new Account('telegram', configSchema.parse(config).channels.telegram[0], platform);
  backlogs = store.app.get(BacklogRepository);
  inbox = new Inbox(account, store.app.get(UpdateIngestionService), backlogs, async ({ chat }) =>
    notifiedChats.push(chat),
  );
  const term = resources.adopt(new AbortController(), (controller) => controller.abort());
  void inbox.backlogProcessor.processBacklogs(term.signal);
});
afterAll(() => resources.disposeAsync());

const createUpdate = (chat, id) => ({
  type: 'message',
  id,
  chat,
  sender: { id: 'u' },
  text: '/status',
  audience: 'bot',
});
const storeUpdate = (chat, id) => inbox.storeUpdate(() => createUpdate(chat, id));
const getAddress = (chat) => ({ outlet: 'telegram', chatKey: chat });
const getBacklogKey = (chat) => `steerq:{channels}:backlog:telegram:${chat}`;
const waitForEmptyBacklog = (chat) => waitUntil(async () => !(await store.redis.commands.exists(getBacklogKey(chat))));
const getMessageIds = async (chat) =>
  (await store.queries.getEvents(`telegram:${chat}`, 0, 100)).flatMap(({ type, messageId }) =>
    type === 'message.received' ? messageId.split(':').at(-1) : [],
  );

test('an unreadable archive file delays only its chat, whose updates follow in order once it is repaired', async () => {
  await storeUpdate('a', '1');
  const { version } = await store.archiveRepository.locateSession('telegram:a');
  await store.app.get(ArchiveService).archiveSession('telegram:a', version);
  const path = join(directory, (await readdir(directory, { recursive: true })).at(-1));
  const bytes = await readFile(path);
  await writeFile(path, 'not gzip');

  await Promise.all([storeUpdate('a', '2'), storeUpdate('a', '3'), storeUpdate('b', '1')]);
  expect([await store.redis.commands.llen(getBacklogKey('a')), await getMessageIds('b')]).toEqual([2, ['1']]);
  await waitUntil(() => notifiedChats.length > 0);
  await writeFile(path, bytes);
  await storeUpdate('a', '4');
  await waitForEmptyBacklog('a');
  expect(await getMessageIds('a')).toEqual(['1', '2', '3', '4']);
  expect(notifiedChats).toEqual(['a']);
});

test('a part that arrives after its merge is stored stays a message of its own', async () => {
  const { meta } = store.eventStore.getSession('telegram:late').keys;
  const storePart = (id) => inbox.storeUpdate(() => ({ ...createUpdate('late', id), albumId: 'album' }));
  await store.redis.commands.set(meta, 'not a hash');
  await storePart('1');
  await waitUntil(() => notifiedChats.includes('late'));
  await storePart('2');
  await store.redis.commands.del(meta);
  await waitForEmptyBacklog('late');
  expect(await getMessageIds('late')).toEqual(['1', '2']);
});

test('an update past the maximum age is discarded when it fails again', async () => {
  const { commands } = store.redis;
  await commands.set(store.eventStore.getSession('telegram:old').keys.meta, 'not a hash');
  const entry = { receivedAt: Date.now() - MAX_BACKLOG_AGE_MS, update: createUpdate('old', '1') };
  await commands.rpush(getBacklogKey('old'), JSON.stringify(entry));
  await storeUpdate('old', '2');

  await waitUntil(async () => (await commands.llen(getBacklogKey('old'))) === 1);
  expect((await backlogs.advanceBacklog(getAddress('old')))[0].update.id).toBe('2');
});

test('a full backlog discards a newer update, and acknowledges it', async () => {
  const { commands } = store.redis;
  await commands.rpush(getBacklogKey('full'), ...Array.from({ length: MAX_BACKLOG_LENGTH }, () => '{}'));
  await storeUpdate('full', '1');

  expect(await commands.llen(getBacklogKey('full'))).toBe(MAX_BACKLOG_LENGTH);
});
