import { Injectable } from '@nestjs/common';
import { warnThrottled } from '#libs/common/throttled-log';
import { Config, findChannelAgent } from '#libs/config';
import { authorizeSender } from '#libs/ingestion';
import { getQuotedLineIds, type LineCursor, type Quote, type SessionState } from '#libs/session';
import type { Account } from '../account.js';
import type { ChatAddress, ChatMessage, Update } from '../platforms/platform.js';
import { getChatKey } from './chat-key.js';
import { ChatLineRepository } from './chat-line.repository.js';
import { createLine } from './message-content.js';

/** Edits, deletions and a shared session's other chats take records too. */
const RECORDS_PER_LINE = 4;

/** On Slack, a message outside any thread starts its own. It is a line of both the channel and that thread. */
const startsThread = ({ id, thread }: Update): boolean => id === thread;

/** Keeps the lines of a group that were not for the bot, and gives each to the next message that is. */
@Injectable()
export class GroupHistoryService {
  constructor(
    private readonly lines: ChatLineRepository,
    private readonly config: Config,
  ) {}

  /** Never rejects: a line is only context, so it must not delay its chat. */
  async recordLine(account: Account, update: Update): Promise<void> {
    const { type, id, chat } = update;
    const maxRecords = RECORDS_PER_LINE * account.config.groupHistory;
    if (maxRecords === 0 || (type !== 'delete' && !update.isGroup)) return;
    const line = type === 'delete' ? undefined : createLine(update);
    const appendRecord = (address: ChatAddress): Promise<void> => {
      const { sessionKey, chatKey } = this.locateLines(account, address);
      return this.lines.appendRecord(sessionKey, { type, chatKey, id, line }, maxRecords);
    };
    await Promise.all((startsThread(update) ? [{ chat }, update] : [update]).map(appendRecord)).catch(
      (error: unknown) => warnThrottled({ err: error }, "Could not keep a group's line"),
    );
  }

  /** The cursor is stored with the message, so each line enters the session once. */
  async findEarlierLines(
    account: Account,
    message: ChatMessage & Update,
    loadState: () => Promise<SessionState>,
  ): Promise<{ earlierLines?: Quote[]; lineCursor?: LineCursor }> {
    const { config } = account;
    const { chat, currentChat, isGroup, replyTo } = message;
    if (!isGroup || config.groupHistory === 0) return {};
    const { sessionKey, chatKey } = this.locateLines(account, startsThread(message) ? { chat } : message);
    const linesById = await this.lines.readLines(sessionKey, chatKey);
    if (linesById.size === 0) return {};

    const quotedIds = getQuotedLineIds(await loadState(), chatKey);
    const ids = [...linesById.keys()];
    const newIds = ids.slice(ids.findLastIndex((id) => quotedIds.includes(id)) + 1);
    if (newIds.length === 0) return {};
    const lines = newIds
      .flatMap((id) => linesById.get(id) ?? [])
      .filter(({ id }) => id !== message.id && id !== replyTo?.id)
      // `allowFrom` may have changed since the line was kept.
      .filter(({ sender }) => authorizeSender(config, { sender: { id: sender!.id! }, chat, currentChat }))
      .slice(-config.groupHistory);
    return { earlierLines: lines.length > 0 ? lines : undefined, lineCursor: { chatKey, lineId: newIds.at(-1)! } };
  }

  private locateLines(account: Account, address: ChatAddress): { sessionKey: string; chatKey: string } {
    const sessionKey = account.getSessionKey(address, findChannelAgent(this.config, account.channel));
    return { sessionKey, chatKey: `${account.name}:${getChatKey(address)}` };
  }
}
