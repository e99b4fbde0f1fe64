import { decide, evolve, type SessionEvent, type SessionState } from '#libs/session';
import type { AttachmentFiles } from '../append.js';
import { MESSAGE_FIELD_PREFIXES } from '../keys.js';
import { isAllowedOutOfMemory } from './out-of-memory-policy.js';
import type { PendingCommand } from './pending-command.js';

const MAX_COMMANDS = 64;

/** A command's files are stored only if the rules have accepted them. */
const refersToFiles = (event: SessionEvent): boolean =>
  'result' in event || ('attachments' in event && event.attachments !== undefined);

/** The outcome of several commands, each decided on the state that the previous one produced. */
export class CommandBatch {
  after: SessionState;
  readonly events: SessionEvent[] = [];
  readonly commands: PendingCommand[] = [];
  /** The commands that enqueue a message. */
  readonly enqueuingCommands: PendingCommand[] = [];
  /** The commands that are rejected if Redis is out of memory. */
  readonly memoryLimitedCommands: PendingCommand[] = [];
  uniqueFields?: Record<string, string>;
  /** Those of its last command. Files end a batch, which bounds its size and orders them after any `/new`. */
  files?: AttachmentFiles;
  privateValues?: Map<string, string>;
  awaitsDurability = false;
  requestsPriority = false;
  private readonly settleCallbacks: (() => void)[] = [];

  constructor(
    readonly before: SessionState,
    commands: readonly PendingCommand[],
    readonly now: number,
  ) {
    this.after = before;
    for (const pending of commands) {
      const { uniqueIds } = pending;
      const { awaitsDurability = false, requestsPriority = false } = pending.options;
      if (this.settleCallbacks.length === MAX_COMMANDS) break;
      // A repeated id waits for the next batch, where the log's index detects it.
      if (uniqueIds.some((id) => this.uniqueFields?.[id])) break;
      for (const uniqueId of uniqueIds) {
        this.uniqueFields ??= Object.create(null) as Record<string, string>;
        this.uniqueFields[uniqueId] = MESSAGE_FIELD_PREFIXES['message.received'] + uniqueId;
      }
      this.commands.push(pending);
      this.decideCommand(pending);
      this.awaitsDurability ||= awaitsDurability;
      this.requestsPriority ||= requestsPriority;
      if (this.files) break;
    }
  }

  /** Call once the append has succeeded: even a rejection is valid only if it was decided on the latest state. */
  settleCommands(): void {
    for (const settle of this.settleCallbacks) settle();
  }

  private decideCommand(pending: PendingCommand): void {
    try {
      const events = pending.command ? decide(this.after, pending.command, this.now) : [];
      this.after = events.reduce(evolve, this.after);
      for (const event of events) this.events.push(event);
      if (events.length > 0 && !isAllowedOutOfMemory(pending.command!, events))
        this.memoryLimitedCommands.push(pending);
      if (events[0]?.type === 'message.received' && events[0].mode) this.enqueuingCommands.push(pending);
      if (pending.options.files && events.some(refersToFiles)) this.files = pending.options.files;
      pending.options.privateValues?.forEach((value, field) => (this.privateValues ??= new Map()).set(field, value));
      this.settleCallbacks.push(() => pending.resolve(events));
    } catch (error) {
      this.settleCallbacks.push(() => pending.reject(error));
    }
  }
}
