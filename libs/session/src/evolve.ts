import { evolveApprovals } from './approvals/approval.js';
import type { EventOf, SessionEvent } from './events.js';
import { DEFAULT_AGENT } from './messages/agent-selection.js';
import { getTotalSize } from './messages/attachment.js';
import { evolveLineCursors } from './messages/chat-context.js';
import { MAX_CONTEXT_MESSAGES } from './messages/context.js';
import { isSameRoute } from './messages/message.js';
import { addOpenFailure, removeResolvedFailures } from './messages/open-failures.js';
import { evolveOperatorReply } from './messages/pause.js';
import { addReplyFiles, evolveToolFiles, getRetainedAttachments, removeSentFiles } from './messages/reply-files.js';
import { isSummaryForRun, addToSummary } from './messages/summary.js';
import { evolveOutbox, recordAddress, removeFailedDeliveries } from './outbox/outbox.js';
import { evolveRewind } from './rewind/rewind.js';
import { evolveCompaction } from './runs/compaction.js';
import { recordCompletedTurn, recordCrash, recordUnknownOutcome } from './runs/crash-suspicion.js';
import { evolveDelay } from './runs/delay.js';
import { evolveRepair } from './runs/repair.js';
import { markOffered, clearOfferedFlags } from './runs/steering-offers.js';
import { evolveTimeSpent } from './runs/time-spent.js';
import { evolveUsage, countTokens } from './runs/usage.js';
import { evolveSchedules } from './schedules/schedule.js';
import { evolveDueMessage } from './schedules/scheduled-message.js';
import { evolveTasks, findTask, getResultMessageId } from './tasks/background-task.js';
import { evolveTaskResult } from './tasks/child-session.js';
import { evolveApprovalRelays, evolveCompletedRelay, evolveRelays } from './tasks/relay.js';
import { INITIAL_RUN, type OpenCall, type RunState, type SessionState, type WaitingMessage } from './state.js';
import { appendTranscript, awaitsTranscript } from './transcription/speech.js';
import { evolveTranscription } from './transcription/transcription.js';

export function evolve(state: SessionState, event: SessionEvent): SessionState {
  const next = { ...state, ...getStateChanges(state, event), seq: event.seq };
  if (state.parent && !next.parent!.isReported) next.parent = evolveTaskResult(state, event);
  if (next.failures) next.failures = removeResolvedFailures(next.failures, state, event);
  return next;
}

function getStateChanges(state: SessionState, event: SessionEvent): Partial<SessionState> {
  switch (event.type) {
    case 'message.received': {
      const changed = Object.assign(enqueueMessage(state, event), evolveOwnership(state, event));
      const isDeferred = event.scheduledAt ?? event.scheduleId ?? event.taskId;
      if (event.route && !isDeferred) changed.latestRoute = event.route;
      const { sender } = event;
      if ((sender?.id || sender?.name) && !event.retryOf && !event.kind)
        changed.latestSender = { id: sender.id, name: sender.name };
      // The retry replaces the note that the transcription failed.
      if (event.retryOf && event.hasSpeech) changed.context = state.context?.filter(({ id }) => id !== event.retryOf);
      if (event.contextRefs) changed.usesPrivateValues = true;
      if (event.via) changed.outbox = recordAddress(state, { via: event.via, route: event.route! });
      return changed;
    }
    case 'message.edited': {
      const { messageId, text, body } = event;
      const applyEdit = (item: WaitingMessage): WaitingMessage =>
        item.id === messageId ? { ...item, text, body } : item;
      return { waiting: state.waiting.map(applyEdit), scheduled: state.scheduled?.map(applyEdit) };
    }
    case 'message.transcribed':
    case 'transcription.delayed':
      return evolveTranscription(state, event);
    case 'message.due':
      return evolveDueMessage(state, event);
    case 'message.settled':
      return event.closingText
        ? { ...settleMessage(state, event), hasOpenRequest: undefined }
        : settleMessage(state, event);
    case 'run.started': {
      const { runId: id, owner, route, tools, task, at: startedAt, seq: stepSeq } = event;
      const openCalls = task?.name === 'call' ? [state.parent!.toolCall!.call] : undefined;
      const timeSpent = { ms: 0, at: startedAt };
      const run = {
        ...INITIAL_RUN,
        id,
        openCalls,
        owner,
        route,
        tools,
        task,
        startedAt,
        startSeq: stepSeq,
        stepSeq,
        timeSpent,
      };
      return {
        ...takeMessages(state, run, event),
        historyId: state.historyId ?? id,
        runCount: (state.runCount ?? 0) + 1,
      };
    }
    case 'messages.steered':
      return takeMessages(state, state.run!, event);
    case 'steering.offered':
      return markOffered(state, event, true);
    case 'steering.refused':
      return markOffered(state, event, undefined);
    case 'run.resumed':
      return { run: evolveRun(state.run!, event), ...clearOfferedFlags(state) };
    case 'assistant.message': {
      const run = { ...evolveRun(state.run!, event), model: event.model };
      const hasOpenRequest = event.toolCalls.length > 0 ? state.hasOpenRequest : undefined;
      const replyFiles = event.attachments ? removeSentFiles(state) : state.replyFiles;
      if (!event.usage) return { run, hasOpenRequest, replyFiles };
      // A run that `/new` aborted records no further message, so this is always the size of the current history.
      return {
        ...evolveUsage({ ...state, run }, event.usage, event.at),
        contextTokens: countTokens(event.usage),
        hasOpenRequest,
        replyFiles,
      };
    }
    case 'tool.finished':
      return { run: evolveRun(state.run!, event), ...evolveToolFiles(state, event) };
    case 'instructions.computed':
      return { run: { ...evolveRun(state.run!, event), hasInstructions: true }, usesPrivateValues: true };
    case 'usage.recorded':
      return evolveUsage(state, event.usage, event.at, event.model);
    case 'run.ended':
      return {
        run: undefined,
        idleSince: event.at,
        lastRoute: state.run!.route,
        ...(event.outcome === 'failed' && { lastFailure: { seq: event.seq, at: event.at } }),
        hasOpenRequest: event.closingText ? undefined : state.hasOpenRequest,
        ...clearOfferedFlags(state),
      };
    case 'settings.changed':
      return { settings: event.settings };
    case 'delivery.queued':
    case 'delivery.previewed':
    case 'delivery.progressed':
    case 'delivery.delayed':
    case 'delivery.completed':
    case 'delivery.failed':
    case 'delivery.retried':
      return evolveOutbox(state, event);
    case 'failures.dismissed':
      return { outbox: removeFailedDeliveries(state, event.deliverySeqs) };
    case 'session.stopped':
      return { summaries: [], replyFiles: undefined };
    case 'history.cleared':
      return {
        historyStartSeq: event.seq,
        compactions: undefined,
        historyId: undefined,
        context: undefined,
        contextTokens: undefined,
        modelProfiles: undefined,
        attachmentBytes: getTotalSize(getRetainedAttachments(state)) || undefined,
        replyFiles: undefined,
        hasOpenRequest: undefined,
      };
    case 'history.rewound':
      return evolveRewind(state, event);
    case 'history.compacted':
      return evolveCompaction(state, event);
    case 'history.repaired':
      return evolveRepair(state, event);
    case 'session.paused':
      return { paused: { replyIds: [] } };
    case 'session.resumed':
      return { paused: undefined };
    case 'operator.replied':
      return evolveOperatorReply(state, event);
    case 'schedule.saved':
      return { ...evolveSchedules(state, event), ...evolveOwnership(state, event) };
    case 'schedule.deleted':
    case 'schedule.fired':
      return evolveSchedules(state, event);
    case 'task.started':
      return { tasks: evolveTasks(state, event), relays: evolveRelays(state, event), hasChildren: true };
    case 'task.ended':
      return {
        tasks: evolveTasks(state, event),
        relays: evolveRelays(state, event),
        // Otherwise delegation would evade the session's budget.
        usage: event.childUsage ? evolveUsage(state, event.childUsage, event.at).usage : state.usage,
        ...(event.attachments &&
          addReplyFiles(state, event.attachments, {
            route: findTask(state, event.taskId)!.origin.route,
            messageId: getResultMessageId(event.taskId),
          })),
      };
    case 'task.running':
    case 'task.progressed':
      return { tasks: evolveTasks(state, event) };
    case 'approval.requested':
    case 'approval.decided':
      return {
        ...(event.taskId ? { tasks: evolveTasks(state, event) } : { run: evolveRun(state.run!, event) }),
        relays: evolveApprovalRelays(state, event),
      };
    case 'task.steered':
      return { relays: evolveRelays(state, event) };
    case 'session.linked':
      return { parent: event.parent };
    case 'relay.completed':
      return evolveCompletedRelay(state, event);
    default:
      return { run: evolveRun(state.run!, event) };
  }
}

const evolveOwnership = (
  state: SessionState,
  { agent, tenant }: EventOf<'message.received' | 'schedule.saved'>,
): Partial<SessionState> => ({ agent: state.agent ?? agent ?? DEFAULT_AGENT, tenant: tenant ?? state.tenant });

const evolveRun = (run: RunState, event: SessionEvent): RunState => ({
  ...run,
  ...getRunChanges(run, event),
  timeSpent: evolveTimeSpent(run.timeSpent, event),
});

function getRunChanges(run: RunState, event: SessionEvent): Partial<RunState> | undefined {
  switch (event.type) {
    case 'assistant.message':
      return event.toolCalls.length > 0
        ? { openCalls: event.toolCalls, turnCount: run.turnCount + 1, delay: undefined, requestOutcomes: undefined }
        : {
            openCalls: [],
            turnCount: 0,
            suspicion: undefined,
            trial: undefined,
            delay: undefined,
            requestOutcomes: undefined,
            omissionNotice: undefined,
          };
    case 'requests.recorded':
      return { requestOutcomes: { ...run.requestOutcomes, ...event.requestOutcomes } };
    case 'tool.started':
      return updateCall(run, event.callId, { started: true });
    case 'tool.returned':
      return updateCall(run, event.callId, { returned: event.result });
    case 'tool.finished':
      return {
        openCalls: run.openCalls!.slice(1),
        approvals: run.approvals?.filter(({ callId }) => callId !== event.callId),
        suspicion: event.result.outcome === 'unknown' ? recordUnknownOutcome(run) : run.suspicion,
      };
    case 'approval.requested':
    case 'approval.decided':
      return evolveApprovals(run, event);
    case 'turn.ended':
      return { openCalls: undefined, stepSeq: event.seq, ...recordCompletedTurn(run) };
    case 'trial.started':
      return { trial: event.alone ? 'alone' : 'shared' };
    case 'trial.passed':
      return { trial: 'passed' };
    case 'run.aborting':
      return { abortReason: event.reason };
    case 'run.delayed':
      return evolveDelay(run, event);
    case 'run.released':
      return { owner: undefined };
    case 'run.resumed':
      return {
        owner: event.owner,
        resumeCount: run.resumeCount + 1,
        suspicion: event.cause === 'crash' && !event.attribution ? recordCrash(run) : run.suspicion,
        delay: run.delay && { ...run.delay, until: undefined, queued: undefined },
        trial: undefined,
        stepSeq: event.seq,
      };
    default:
      return undefined;
  }
}

function enqueueMessage(state: SessionState, event: EventOf<'message.received'>): Partial<SessionState> {
  const {
    type: _,
    messageId: id,
    mode,
    debounceMs,
    agent: _agent,
    tenant: _tenant,
    caller: _caller,
    ...fields
  } = event;
  if (!mode) return {};
  const list = event.scheduledAt ? 'scheduled' : 'waiting';
  return {
    [list]: [...(state[list] ?? []), { id, mode, ...fields }],
    debounce: debounceMs === undefined ? state.debounce : { from: event.at, ms: debounceMs },
    idleSince: event.opensRun ? event.at : state.idleSince,
    // A retry stores no further bytes.
    ...(event.attachments &&
      !event.retryOf &&
      !event.reusesAttachments && { attachmentBytes: (state.attachmentBytes ?? 0) + getTotalSize(event.attachments) }),
  };
}

function settleMessage(state: SessionState, event: EventOf<'message.settled'>): Partial<SessionState> {
  const { messageId, status, seq, at } = event;
  const { run, waiting, scheduled, summaries } = state;
  const activeIndex = run?.unanswered.findIndex(({ id }) => id === messageId) ?? -1;
  if (run && activeIndex >= 0) {
    return {
      run: { ...run, unanswered: run.unanswered.toSpliced(activeIndex, 1) },
      ...(status === 'failed' && {
        lastFailure: { seq, at },
        failures: addOpenFailure(state, run.unanswered[activeIndex]!, event),
      }),
    };
  }

  const index = waiting.findIndex(({ id }) => id === messageId);
  if (index < 0) {
    const isScheduled = scheduled?.some(({ id }) => id === messageId);
    return isScheduled ? { scheduled: scheduled!.filter(({ id }) => id !== messageId) } : {};
  }
  if (status === 'recorded') {
    const message = { ...waiting[index]!, offered: undefined };
    return { waiting: waiting.toSpliced(index, 1), context: [...(state.context ?? []), message] };
  }
  if (status === 'failed' && awaitsTranscript(waiting[index]!)) {
    // As context, it tells the model that a voice note came.
    const { context: previous = [] } = state;
    const context = previous.length < MAX_CONTEXT_MESSAGES ? [...previous, waiting[index]!] : previous;
    const failures = addOpenFailure(state, waiting[index]!, event);
    return { waiting: waiting.toSpliced(index, 1), context, lastFailure: { seq, at }, failures };
  }
  const { route, tools, text, body, transcript, sender } = waiting[index]!;
  const quote = { route, tools, text: appendTranscript(body ?? text, transcript), sender: sender?.name ?? sender?.id };
  return {
    waiting: waiting.toSpliced(index, 1),
    // These enter the history although no run takes them.
    lineCursors:
      status === 'superseded' || status === 'answered'
        ? evolveLineCursors(state, [waiting[index]!])
        : state.lineCursors,
    summaries: status === 'summarized' ? addToSummary(summaries, quote) : summaries,
  };
}

function takeMessages(
  state: SessionState,
  run: RunState,
  { messageIds, contextIds, summary, seq }: EventOf<'run.started' | 'messages.steered'>,
): Partial<SessionState> {
  const ids = new Set([...messageIds, ...(contextIds ?? [])]);
  const messages = state.waiting.filter(({ id }) => ids.has(id));
  const activeMessages = messages.map(
    ({ id, sender, route, via, cannotApprove, agents, kind, contextRefs, inGroup, platformId }) => ({
      id,
      sender,
      route,
      via,
      cannotApprove,
      agents,
      kind,
      contextRefs,
      groupMessageId: inGroup && platformId,
    }),
  );
  const trace = run.trace ?? messages.find((message) => message.trace)?.trace;
  const via = run.via ?? activeMessages.find((message) => message.via && isSameRoute(message.route, run.route))?.via;
  const chainLength =
    messages.length > 0 ? Math.min(...messages.map((item) => item.chainLength ?? 0)) : run.chainLength;
  return {
    lineCursors: evolveLineCursors(
      state,
      contextIds ? [...state.context!.filter(({ id }) => ids.has(id)), ...messages] : messages,
    ),
    context: contextIds ? state.context!.filter(({ id }) => !ids.has(id)) : state.context,
    run: {
      ...run,
      chainLength: chainLength || undefined,
      via,
      trace,
      unanswered: [...run.unanswered, ...activeMessages],
    },
    waiting: state.waiting.filter(({ id }) => !ids.has(id)),
    lastInputSeq: seq,
    hasOpenRequest: run.task ? state.hasOpenRequest : true,
    summaries: summary ? state.summaries.filter((item) => !isSummaryForRun(run, item)) : state.summaries,
  };
}

const updateCall = (run: RunState, callId: string, change: Partial<OpenCall>): Partial<RunState> => ({
  openCalls: run.openCalls!.map((call) => (call.id === callId ? { ...call, ...change } : call)),
});
