import type { EventOf, SessionEvent } from '../events.js';
import type { Attachment } from '../messages/attachment.js';
import type { Route, Sender } from '../messages/message.js';
import { describeDelayReason } from '../runs/delay-reason.js';
import type { Usage } from '../runs/usage.js';
import { pluralize } from './pluralize.js';

/** An event as English text. Any field may contain unescaped text from a user or a model. */
export interface EventDescription {
  /** A verb phrase whose subject is the event's message, run, outbox or session. */
  action: string;
  /** Secondary values, such as ids. Falsy entries do not apply to this event. */
  details?: (string | false | undefined)[];
  /** The free text that the event carries. */
  quote?: string;
  /** A complete sentence for a chat view, if the event affects the session and not just one message or call. */
  notice?: string;
}

/** What only a reader of the whole log can tell about an event. */
export interface DescriptionContext {
  formatMessages(messageIds: string[]): string;
  formatRun(runId: string): string;
  /** The messages that the `assistant.message` at `seq` answered, if any. */
  getAnsweredMessageIds(seq: number): string[] | undefined;
}

const DEFAULT_CONTEXT: DescriptionContext = {
  formatMessages: (messageIds) => messageIds.join(', '),
  formatRun: (runId) => `run ${runId}`,
  getAnsweredMessageIds: () => undefined,
};

const RESUME_DESCRIPTIONS: Record<EventOf<'run.resumed'>['cause'], EventDescription> = {
  handover: { action: 'is resumed after a hand-over', notice: 'Another worker took over.' },
  approval: { action: 'is resumed after waiting for approval' },
  delay: { action: 'is resumed after a delay' },
  crash: { action: 'is taken over from a lost worker', notice: 'The worker was lost, and another took over.' },
};

export function describeEvent(event: SessionEvent, context = DEFAULT_CONTEXT): EventDescription {
  switch (event.type) {
    case 'message.received': {
      const { sender, route, mode, messageId, attachments, text } = event;
      const time = event.scheduledAt === undefined ? undefined : `scheduled for ${formatTime(event.scheduledAt)}`;
      const details = [`id ${messageId}`, mode, time, formatRoute(route), ...formatFiles(attachments)];
      const action = event.kind
        ? `arrives as an event${formatSender('for', sender)}`
        : `arrives${formatSender('from', sender)}`;
      return { action, details, quote: text };
    }
    case 'message.due':
      return { action: `queues ${context.formatMessages([event.message.id])}, which is due` };
    case 'schedule.saved': {
      const { id, cron, timeZone, nextAt, text } = event.schedule;
      return {
        action: `saves the schedule ${id}`,
        details: [cron, timeZone, `next ${formatTime(nextAt)}`],
        quote: text,
      };
    }
    case 'schedule.deleted':
      return { action: `deletes the schedule ${event.scheduleId}` };
    case 'schedule.fired':
      return { action: `fires the schedule ${event.scheduleId}`, details: [`due ${formatTime(event.dueAt)}`] };
    case 'task.started':
      return {
        action: `starts task ${event.taskId} for ${event.name}`,
        details: ['agent' in event.input && `agent ${event.input.agent}`],
        notice: `Task ${event.taskId} (${event.name}) runs in the background.`,
      };
    case 'task.running':
      return { action: `has task ${event.taskId} on a worker`, details: [`until ${formatTime(event.expiresAt)}`] };
    case 'task.progressed':
      return { action: `${event.taskId} reports progress`, quote: event.text };
    case 'task.steered':
      return { action: `steers task ${event.taskId}`, quote: event.text };
    case 'task.ended':
      return {
        action: `has task ${event.taskId} end as ${event.outcome}`,
        notice: `Task ${event.taskId} has ended: ${event.outcome}.`,
      };
    case 'session.linked':
      return { action: `starts as the child session of task ${event.parent.taskId}` };
    case 'relay.completed':
      return {
        action: event.relaySeq ? `has passed event ${event.relaySeq} on to its task` : 'has reported to its parent',
      };
    case 'message.edited':
      return { action: 'is edited', quote: event.text };
    case 'message.transcribed':
      return { action: 'is transcribed', quote: event.transcript };
    case 'transcription.delayed':
      return { action: 'waits, because transcription is unavailable', details: [`attempt ${event.attemptCount}`] };
    case 'message.settled':
      return { action: `is ${event.status}`, quote: event.notice };
    case 'run.started': {
      const details = [
        formatWorker(event.owner),
        event.task && event.task.name !== 'call' && `/${event.task.name}`,
        formatSummary(event.summary),
      ];
      const contextText = event.contextIds ? `, with ${context.formatMessages(event.contextIds)} as context` : '';
      return { action: `starts for ${context.formatMessages(event.messageIds)}${contextText}`, details };
    }
    case 'messages.steered':
      return {
        action: `takes in ${context.formatMessages([...(event.contextIds ?? []), ...event.messageIds])}`,
        details: [formatSummary(event.summary)],
      };
    case 'steering.offered':
      return { action: `is offered ${context.formatMessages(event.messageIds)}` };
    case 'steering.refused':
      return {
        action: `rejects the offer of ${context.formatMessages(event.messageIds)}`,
        notice: `The runtime rejected the offer of ${pluralize(event.messageIds.length, 'message')}.`,
      };
    case 'assistant.message':
      return {
        action: describeModelResponse(event, context),
        details: [
          formatUsage(event.usage),
          event.fallback && `fallback ${event.fallback}`,
          ...formatFiles(event.attachments),
        ],
        quote: event.text || undefined,
      };
    case 'tool.started':
      return { action: `calls ${event.name}`, details: [`call ${event.callId}`] };
    case 'tool.returned':
      return { action: `holds an early result of ${event.name}`, details: [`call ${event.callId}`] };
    case 'tool.finished': {
      const { name, callId, result } = event;
      const action =
        result.outcome === 'ok' ? `gets the result of ${name}` : `has its ${name} end as ${result.outcome}`;
      return { action, details: [`call ${callId}`], quote: result.text };
    }
    case 'approval.requested': {
      const details = [`call ${event.callId}`, `until ${formatTime(event.expiresAt)}`];
      return { action: `needs approval for ${event.name}`, details, quote: JSON.stringify(event.args) };
    }
    case 'approval.decided':
      return { action: `has ${event.name} ${event.decision}${formatSender('by', event.sender)}`, quote: event.reason };
    case 'turn.ended':
      return { action: 'reaches a boundary' };
    case 'run.aborting':
      return event.reason === 'stop'
        ? { action: 'is aborted by a stop', notice: 'The run was stopped.' }
        : { action: 'is aborted by an interrupt', notice: 'The run was interrupted.' };
    case 'run.delayed':
      return {
        action: `is delayed, because ${describeDelayReason(event.reason)}`,
        details: [event.queued && 'queued', `until ${formatTime(event.until)}`],
        notice: event.isFirst && `The answer is delayed, because ${describeDelayReason(event.reason)}.`,
      };
    case 'run.released':
      return { action: 'is released by its worker' };
    case 'run.resumed':
      return { ...RESUME_DESCRIPTIONS[event.cause], details: [formatWorker(event.owner)] };
    case 'run.ended': {
      const description = { action: `ends ${event.outcome}`, details: [formatUsage(event.usage)] };
      if (event.outcome !== 'failed') return description;
      return { ...description, quote: event.reason, notice: `The run failed. ${event.reason ?? ''}`.trim() };
    }
    case 'usage.recorded':
      return { action: 'calls the model', details: [formatUsage(event.usage)] };
    case 'trial.started':
      return { action: 'starts a trial after repeated crashes' };
    case 'trial.passed':
      return { action: 'passes its trial' };
    case 'history.compacted':
      return {
        action: 'compacts the history',
        details: [`${event.kept.length} kept`],
        quote: event.summary,
        notice: 'The history was compacted.',
      };
    case 'attachments.withheld':
      return {
        action: `withholds ${pluralize(event.attachmentIds.length, 'file')} that the model refused`,
        notice: `The model could not take ${pluralize(event.attachmentIds.length, 'attachment')}.`,
      };
    case 'history.repaired': {
      const { shape, windowTokens, staleReasoningModel, omittedIndexes, notice } = event;
      const details = [
        shape && `shape ${shape}`,
        windowTokens ? `window ${windowTokens} tokens` : undefined,
        staleReasoningModel && 'no earlier reasoning',
        omittedIndexes && `${omittedIndexes.length} left out`,
      ];
      return { action: 'repairs the history', details, quote: notice };
    }
    case 'requests.recorded':
      return { action: `records ${pluralize(Object.keys(event.requestOutcomes).length, 'request outcome')}` };
    case 'history.rewound':
      return {
        action: 'is rewound, with all that followed it',
        notice: 'The conversation was rewound to an earlier message.',
      };
    case 'instructions.computed':
      return { action: 'computes its instructions' };
    case 'history.cleared':
      return { action: 'starts an empty history', notice: 'The history was cleared.' };
    case 'session.stopped':
      return { action: 'is stopped' };
    case 'session.paused':
      return { action: `is paused${formatSender('by', event.sender)}`, notice: 'Paused: a person has the session.' };
    case 'session.resumed':
      return {
        action: `is resumed${formatSender('by', event.sender)}`,
        notice: 'Resumed: the agent has the session again.',
      };
    case 'operator.replied': {
      const { messageIds, sender, text } = event;
      const target = messageIds.length > 0 ? ` to ${context.formatMessages(messageIds)}` : '';
      return { action: `gets a person's reply${target}`, details: [formatSender('from', sender).trim()], quote: text };
    }
    case 'settings.changed': {
      const details = Object.entries(event.settings).map(([name, value]) => `${name} ${value}`);
      return { action: details.length > 0 ? 'changes its settings' : 'clears its settings', details };
    }
    case 'delivery.queued': {
      const { kind, via, messageIds, seq } = event;
      const details = [kind, `via ${via}`, messageIds.length > 0 && `for ${context.formatMessages(messageIds)}`];
      return { action: `queues delivery ${seq}`, details };
    }
    case 'failures.dismissed':
      return { action: `dismisses ${pluralize(event.messageIds.length + event.deliverySeqs.length, 'failure')}` };
    case 'delivery.previewed':
      return { action: `shows the unfinished text of ${context.formatRun(event.runId)}` };
    case 'delivery.progressed':
      return { action: `has sent ${pluralize(event.partsSent, 'part')} of delivery ${event.deliverySeq}` };
    case 'delivery.delayed':
      return { action: `keeps retrying delivery ${event.deliverySeq}`, quote: event.reason };
    case 'delivery.completed':
      return { action: `completes delivery ${event.deliverySeq}` };
    case 'delivery.failed':
      return { action: `gives up delivery ${event.deliverySeq}`, quote: event.reason };
    case 'delivery.retried':
      return { action: `tries delivery ${event.deliverySeq} again` };
    default:
      // Reached only by an event type of a newer server. Omitting a known type is a compile error.
      return { action: (event satisfies never as SessionEvent).type };
  }
}

/** "a, b and c". `Intl.ListFormat` would load locale data in every process that imports this library. */
export const formatList = (items: string[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : (items[0] ?? '');

function describeModelResponse({ toolCalls, seq }: EventOf<'assistant.message'>, context: DescriptionContext): string {
  if (toolCalls.length > 0) return `asks for ${formatList(toolCalls.map(({ name }) => name))}`;
  const messageIds = context.getAnsweredMessageIds(seq);
  return messageIds ? `replies to ${context.formatMessages(messageIds)}` : 'replies';
}

function formatSender(preposition: string, sender?: Sender): string {
  const name = sender?.name ?? sender?.id;
  return name ? ` ${preposition} ${name}` : '';
}

function formatRoute({ channel, account, chat, thread }: Route = {}): string {
  const path = [channel, account, chat, thread].filter(Boolean).join('/');
  return path && `on ${path}`;
}

/** An `owner` is the worker's id, a dot and the number of the claim. */
const formatWorker = (owner: string): string => `worker ${owner.split('.')[0]}`;

const formatSummary = (summary?: string): string | undefined =>
  summary && 'with a summary of messages that were pushed out';

const formatFiles = (attachments: Attachment[] = []): string[] =>
  attachments.map(({ name, mediaType }) => `with ${name ?? mediaType}`);

const formatUsage = (usage?: Usage): string | undefined =>
  usage && `${usage.inputTokens} tokens in, ${usage.outputTokens} out`;

const formatTime = (ms: number): string => new Date(ms).toISOString();
