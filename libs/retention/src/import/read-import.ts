import { z } from 'zod';
import type { SessionContents } from '#libs/event-store';
import {
  decide,
  evolve,
  getNextRelay,
  getOpenStatus,
  MAX_CAP,
  INITIAL_STATE,
  type Command,
  type SessionEvent,
} from '#libs/session';
import { parseSessionFile, type RejectLine } from '../session-file.js';
import { EVENT_SCHEMAS } from './event-schemas.js';

/** Interrupts may wait beyond a full queue. */
const MAX_WAITING_MESSAGES = 2 * MAX_CAP;
/** Events that cannot occur while a tool call lacks its result. */
const TYPES_AFTER_TOOL_RESULTS = new Set<SessionEvent['type']>([
  'assistant.message',
  'messages.steered',
  'history.compacted',
  'operator.replied',
  'turn.ended',
  'run.ended',
]);
const NOT_SENT_REASON = 'It had not been sent when the session was exported.';

/** Validates an untrusted file. Its open work is cancelled, so that the imported copy runs and sends nothing. */
export function readImport(file: Uint8Array, now: number): SessionContents {
  const validator = new LogValidator();
  const { events, items } = parseSessionFile(file, (event, rejectLine) => validator.applyEvent(event, rejectLine));
  return { events: [...events, ...validator.cancelOpenWork(now)], items };
}

/** Replays the events, to check that each can follow those before it. */
class LogValidator {
  private state = INITIAL_STATE;
  private readonly messageStatuses = new Map<string, 'open' | 'settled'>();

  applyEvent(event: SessionEvent, rejectLine: RejectLine): void {
    const violation =
      findSchemaViolation(event) ??
      this.findRunViolation(event) ??
      this.findTurnViolation(event) ??
      this.findMessageViolation(event);
    if (violation) rejectLine(violation);
    try {
      JSON.stringify(event);
      this.state = evolve(this.state, event);
    } catch {
      rejectLine(`this ${event.type} is nested too deeply, or cannot follow the events before it`);
    }
    const { waiting, context, scheduled, schedules, tasks, relays } = this.state;
    if (
      [waiting, context, scheduled, schedules, tasks, relays].some((list) => list && list.length > MAX_WAITING_MESSAGES)
    )
      rejectLine(`more than ${MAX_WAITING_MESSAGES} messages wait`);
  }

  cancelOpenWork(now: number): SessionEvent[] {
    const applyCommand = (command: Command): SessionEvent[] => {
      const events = decide(this.state, command, now);
      this.state = events.reduce(evolve, this.state);
      return events;
    };
    const stopEvents = applyCommand({ type: 'cancelAll' });
    const owner = this.state.run?.owner;
    const releaseEvents = owner ? applyCommand({ type: 'release', owner }) : [];
    const deliveryEvents = (this.state.outbox?.pending ?? []).flatMap(({ seq: deliverySeq }) =>
      applyCommand({ type: 'report', report: { type: 'delivery.failed', deliverySeq, reason: NOT_SENT_REASON } }),
    );
    const relayEvents: SessionEvent[] = [];
    for (let relay; (relay = getNextRelay(this.state));)
      relayEvents.push(...applyCommand({ type: 'completeRelay', relaySeq: relay.seq }));
    return [...stopEvents, ...releaseEvents, ...deliveryEvents, ...relayEvents];
  }

  private findRunViolation(event: SessionEvent): string | undefined {
    const { run } = this.state;
    if (event.type === 'run.started') return run && 'a run starts before the last one has ended';
    if (event.type.startsWith('delivery.') || !('runId' in event)) return undefined;
    return event.runId === run?.id ? undefined : 'runId is not that of the active run';
  }

  /** A provider rejects a history with a call that lacks its result, so such a session could never run again. */
  private findTurnViolation(event: SessionEvent): string | undefined {
    const nextCall = this.state.run?.openCalls?.[0];
    if (event.type === 'tool.finished')
      return event.callId === nextCall?.id ? undefined : 'callId is not that of the next call without a result';
    return nextCall && TYPES_AFTER_TOOL_RESULTS.has(event.type)
      ? `this ${event.type} comes between a call and its result`
      : undefined;
  }

  private findMessageViolation(event: SessionEvent): string | undefined {
    if (event.type === 'run.started' || event.type === 'messages.steered') {
      const waitingIds = new Set(this.state.waiting.map(({ id }) => id));
      return event.messageIds.every((id) => waitingIds.delete(id))
        ? undefined
        : 'messageIds has a message that is not waiting';
    }
    if (event.type === 'message.due')
      return getOpenStatus(this.state, event.message.id) === 'scheduled' ? undefined : 'message is not scheduled';
    if (event.type === 'session.linked') return event.seq === 1 ? undefined : 'session.linked is not the first event';
    if (event.type === 'history.rewound')
      return event.fromSeq > 0 && event.fromSeq <= event.seq ? undefined : 'fromSeq is not that of an earlier event';
    if (!('messageId' in event)) return undefined;
    const status = this.messageStatuses.get(event.messageId);
    this.messageStatuses.set(event.messageId, event.type === 'message.settled' ? 'settled' : 'open');
    if (event.type === 'message.received') return status && 'an earlier message has the same messageId';
    return status === 'open' ? undefined : 'messageId is not that of an open message';
  }
}

function findSchemaViolation(event: SessionEvent): string | undefined {
  if (!Object.hasOwn(EVENT_SCHEMAS, event.type)) return 'type is not a known event type';
  const issue = EVENT_SCHEMAS[event.type].safeParse(event).error?.issues[0];
  return issue && `${z.core.toDotPath(issue.path)} of ${event.type}: ${issue.message}`;
}
