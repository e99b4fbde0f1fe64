import { Injectable } from '@nestjs/common';
import { Config, createEventPolicy } from '#libs/config';
import {
  DuplicateMessageError,
  EventStore,
  HistoryService,
  SessionArchiveRepository,
  type SessionHandle,
} from '#libs/event-store';
import { getChildKey, getNextRelay, getParentKey, type Relay, type TaskReport, type TaskResult } from '#libs/session';

/** A failover must undo neither a relay's cause once it is sent, nor its effect once it is complete. */
const DURABLE = { awaitsDurability: true, failsFast: true };

/** Sends a session's pending commands to its children and its parent. Each is idempotent, so any worker may. */
@Injectable()
export class RelayService {
  constructor(
    private readonly eventStore: EventStore,
    private readonly archiveRepository: SessionArchiveRepository,
    private readonly historyService: HistoryService,
    private readonly config: Config,
  ) {}

  async sendRelays(session: SessionHandle): Promise<void> {
    for (let relay; (relay = getNextRelay(session.state));) {
      await session.refreshState(DURABLE);
      if (getNextRelay(session.state)?.seq !== relay.seq) continue;
      if (relay.toChild) await this.sendToChild(session.key, relay.toChild);
      const isDisposable = relay.toParent && (await this.sendToParent(session, relay.toParent));
      if (isDisposable) await this.eraseChild(session);
      else await session.executeCommand({ type: 'completeRelay', relaySeq: relay.seq }, { failsFast: true });
    }
  }

  private async sendToChild(parentKey: string, { taskId, command }: NonNullable<Relay['toChild']>): Promise<void> {
    const uniqueId = command.type === 'steerChild' ? command.message.id : undefined;
    try {
      await this.eventStore
        .getSession(getChildKey(parentKey, taskId))
        .executeCommand(command, { ...DURABLE, uniqueId });
    } catch (error) {
      if (!(error instanceof DuplicateMessageError)) throw error;
    }
  }

  /** Resolves to whether nobody can use the child any longer. */
  private async sendToParent(child: SessionHandle, report: TaskReport): Promise<boolean> {
    const { key, state } = child;
    const parent = this.eventStore.getSession(getParentKey(key));
    const files = report.type === 'result' ? await this.readResultFiles(child, report.result) : undefined;
    const limitedReport = { ...report, maxSessionBytes: this.config.limits.attachments.sessionBytes };
    const policy = createEventPolicy(this.config);
    await parent.executeCommand({ type: 'reportTask', report: limitedReport, policy }, { ...DURABLE, files });
    return report.type === 'result' && (state.parent!.toolCall !== undefined || parent.state.seq === 0);
  }

  /** The parent gets a copy, because the child may be erased first. */
  private async readResultFiles(
    child: SessionHandle,
    { attachments = [], images = [] }: TaskResult,
  ): Promise<Map<string, Buffer> | undefined> {
    const files = new Map<string, Buffer>();
    for (const { id } of [...attachments, ...images]) {
      const bytes = await this.historyService.getAttachment(child, id);
      if (bytes) files.set(id, bytes);
    }
    return files.size > 0 ? files : undefined;
  }

  private async eraseChild(child: SessionHandle): Promise<void> {
    await this.archiveRepository.eraseSession(child.key, child.version);
    await child.refreshState({ failsFast: true });
  }
}
