// Random interleavings of senders, workers, crashes and time, checked against steerq's invariants.
import * as fc from 'fast-check';
import { findApproval } from './approvals/approval.js';
import { getSuspension } from './runs/suspension.js';
import { FencedError, CommandRejectedError } from './errors.js';
import { evolve } from './evolve.js';
import { COMMAND_NAMES } from './messages/chat-command.js';
import { MODES } from './messages/message.js';
import { getNextRunTime } from './messages/due-messages.js';
import type { HistoryEntry } from './projections/history-entry.js';
import { Transcript } from './projections/transcript.js';
import { INITIAL_STATE } from './state.js';
import { Simulation } from './testing/simulation.js';

const CHAT_COMMANDS = [
  '/stop',
  '/new',
  '/status',
  '/compact',
  '/queue cap:2',
  '/queue cap:1 drop:old',
  '/queue cap:2 drop:summarize',
  '/queue reset',
  '/queue interrupt',
  '/queue followup cap:1 drop:old TEXT',
  '/steer TEXT',
];

/** `guest` has every right but `stop`. */
const SENDER_IDS = ['staff', 'staff', 'guest'];
const GUEST_POLICY = { role: { commands: COMMAND_NAMES.filter((name) => name !== 'stop') } };

const action = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      kind: fc.constant('post'),
      mode: fc.constantFrom(...MODES, 'steer', undefined),
      senderId: fc.constantFrom(...SENDER_IDS),
      chat: fc.constantFrom('a', 'a', 'b'),
      gatherMs: fc.constantFrom(0, 0, 300),
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({
      kind: fc.constant('command'),
      text: fc.constantFrom(...CHAT_COMMANDS),
      senderId: fc.constantFrom(...SENDER_IDS),
    }),
  },
  {
    weight: 3,
    arbitrary: fc.record({
      kind: fc.constantFrom('decide', 'decide', 'compact', 'compact', 'pause', 'resume', 'reply', 'retry'),
      choice: fc.nat(11),
    }),
  },
  { weight: 16, arbitrary: fc.record({ kind: fc.constant('work'), choice: fc.nat(11) }) },
  {
    weight: 4,
    arbitrary: fc.record({
      kind: fc.constantFrom('edit', 'withdraw', 'wait', 'crash', 'release', 'delay', 'repair', 'fail', 'staleOwner'),
      choice: fc.nat(11),
    }),
  },
);

/** Calls whose id starts with y need approval. */
function startCall(session: Simulation, callId: string) {
  const approval = findApproval(session.state.run, callId);
  if (callId.startsWith('x') || approval?.decision === 'approved')
    return session.applyStep({ type: 'startTool', callId });
  if (!approval)
    return session.applyStep({ type: 'requestApproval', request: { callId, name: 'tool', args: {} }, timeoutMs: 700 });
  if (!approval.decision) return session.applyStep({ type: 'release' });
  return session.applyStep({ type: 'finishTool', callId, result: { outcome: 'denied', text: 'denied' } });
}

/** Keeps what the model has not answered, and some more. */
function compactHistory(session: Simulation, choice: number) {
  const { entries } = session.transcript;
  const last = entries.findLastIndex(({ role }) => role === 'assistant');
  const from = entries.findIndex(({ role }, index) => role !== 'tool' && index >= last - choice);
  return session.applyStep({ type: 'compact', summary: 'summary', kept: entries.slice(from) });
}

/** One step of a worker, which asks for up to two calls and finishes them in any order. */
function runWorkerStep(session: Simulation, choice: number) {
  const { run, seq } = session.state;
  if (!run?.owner) return session.claimRun();
  const open = run.openCalls?.filter((call) => !call.returned) ?? [];
  const call = open[choice % open.length];
  if (run.abortReason && !call?.started) return session.applyStep({ type: 'terminate', failure: '' });
  if (call) return call.started ? session.finishTool(call.id) : startCall(session, call.id);
  if (run.task) return session.applyStep({ type: 'finish' });
  if (run.openCalls) return session.completeTurn(4);
  if (choice % 3 === 0)
    return session.applyStep({ type: 'recordAssistantMessage', text: `reply ${seq}`, toolCalls: [] });
  return session.requestToolCalls(...[`x${seq}`, `y${seq}`].slice(0, choice % 3));
}

function retryFailedMessage(session: Simulation, choice: number) {
  const retriable = session.log
    .filter(
      ({ status, messageId }) =>
        status === 'failed' && !session.log.some(({ retryOf }) => retryOf && retryOf === messageId),
    )
    .filter(({ type }) => type === 'message.settled');
  return retriable.length > 0 && session.retryMessages(retriable[choice % retriable.length].messageId);
}

function applyAction(session: Simulation, { kind, mode, chat, gatherMs, text, senderId, choice }, id: string) {
  const { run, waiting } = session.state;
  const messageId = waiting[choice % waiting.length]?.id ?? 'none';
  const sender = { id: senderId };
  const policy = senderId === 'guest' ? GUEST_POLICY : {};
  switch (kind) {
    case 'post':
      return session.postMessage(`<${id}>`, { id, mode, sender, route: { chat } }, { ...policy, gatherMs });
    case 'command':
      return session.postMessage(text.replace('TEXT', `<${id}>`), { id, sender, route: { chat: 'a' } }, policy);
    case 'work':
      return runWorkerStep(session, choice);
    case 'edit':
      return session.applyCommand({ type: 'edit', messageId, text: `<${messageId}> edited` });
    case 'withdraw':
      return session.applyCommand({ type: 'withdraw', messageId });
    case 'decide':
      return session.postMessage(choice % 2 ? '/approve' : '/deny all', { id });
    case 'repair': {
      const refusedMessageIds = run?.unanswered.slice(choice % 3).map((message) => message.id);
      const repair = { model: 'm', shape: 'alternating', notice: 'left out', refusedMessageIds };
      return run?.openCalls ?? session.applyStep({ type: 'repairHistory', repair });
    }
    case 'compact':
      return run?.openCalls ?? compactHistory(session, choice);
    case 'pause':
    case 'resume':
      return session.applyCommand({ type: kind });
    case 'reply':
      return session.applyCommand({ type: 'reply', reply: { text: 'by a person', route: { chat: 'a' } } });
    case 'retry':
      return retryFailedMessage(session, choice);
    case 'wait':
      return (session.now += choice * 100);
    case 'crash':
      return session.claimRun(run?.owner);
    case 'release':
      return session.applyStep({ type: 'release' });
    case 'delay':
      return session.applyStep({
        type: 'delay',
        reason: 'rate-limit',
        isQueued: choice % 2 === 0,
        attemptCount: 1,
        timeoutMs: 5000,
      });
    case 'rewind': {
      const target = session.log.filter(({ type }) => type === 'message.received').at(-1 - choice);
      return target && session.rewindHistory(target.messageId, id);
    }
    case 'fail':
      return session.applyStep({ type: 'terminate', failure: 'The model failed.' });
    default: {
      const staleOwner = session.log.flatMap((event) => ('owner' in event ? [event.owner] : [])).at(-2) ?? 'nobody';
      return expect(() => session.applyStep({ type: 'terminate', failure: 'late' }, staleOwner)).toThrow(FencedError);
    }
  }
}

/** Applies the actions and then lets a worker finish. Returns every history that a model was shown. */
function runActions(session: Simulation, actions): HistoryEntry[][] {
  const histories: HistoryEntry[][] = [];
  const captureHistory = () => {
    const { run } = session.state;
    const isReadable = run ? !run.openCalls && !run.abortReason : session.state.paused;
    if (isReadable) histories.push([...session.transcript.entries]);
  };
  for (const [index, nextAction] of actions.entries()) {
    try {
      applyAction(session, nextAction, `m${index}`);
    } catch (error) {
      if (!(error instanceof CommandRejectedError || error instanceof FencedError)) throw error;
    }
    captureHistory();
  }
  session.applyCommand({ type: 'resume' });
  while (session.state.run || session.state.waiting.length > 0) {
    const { run } = session.state;
    session.now = Math.max(session.now, run ? getSuspension(run).until : getNextRunTime(session.state)!);
    expect(runWorkerStep(session, 0)).not.toEqual([]);
    captureHistory();
  }
  return histories;
}

const assertInvariant = (check: (session: Simulation, histories: HistoryEntry[][]) => void) =>
  fc.assert(
    fc.property(fc.array(action, { maxLength: 120, size: 'max' }), (actions) => {
      const session = new Simulation();
      check(session, runActions(session, actions));
    }),
    { seed: 20270105, numRuns: 250 },
  );

const getEventsByType = (session: Simulation, ...types: string[]) =>
  session.log.filter(({ type }) => types.includes(type));

it('ends every accepted message in one final status, with a reply or a notice', () =>
  assertInvariant((session) => {
    const settled = getEventsByType(session, 'message.settled');
    const getSortedIds = (events) => events.map(({ messageId }) => messageId).sort((a, b) => a.localeCompare(b));
    expect(getSortedIds(settled)).toEqual(getSortedIds(getEventsByType(session, 'message.received')));
    const withoutReplyOrNotice = settled.filter(({ status, notice, replySeq }) =>
      status === 'answered' ? session.log[replySeq - 1].toolCalls?.length > 0 : !notice,
    );
    expect(withoutReplyOrNotice).toEqual([]);
  }));

it('has one run at a time', () =>
  assertInvariant((session) => {
    let active;
    const eventsOutsideRun = session.log.filter(({ type, runId }) => {
      const isOutsideRun = type === 'run.started' ? active !== undefined : runId !== undefined && runId !== active;
      if (type === 'run.started') active = runId;
      if (type === 'run.ended') active = undefined;
      return isOutsideRun;
    });
    expect(eventsOutsideRun).toEqual([]);
  }));

it('shows the model each message once, in the order of its mode and route', () =>
  assertInvariant((session, histories) => {
    const received = new Map(getEventsByType(session, 'message.received').map((event) => [event.messageId, event]));
    const getMessageIds = (history) => history.flatMap(({ messageId }) => messageId ?? []);
    const hasRepeatedText = (history) => {
      const texts = history.flatMap(({ role, text }) => (role === 'user' && /\n<(m\d+)>/.exec(text)?.[1]) || []);
      return new Set(texts).size < texts.length;
    };
    expect(histories.filter(hasRepeatedText)).toEqual([]);
    for (const ids of [...histories.slice(-1), ...histories.slice(0, -1).filter((_, i) => i % 5 === 0)].map(
      getMessageIds,
    )) {
      const messages = ids.map((id) => received.get(id));
      const outOfOrder = messages.filter((message, index) =>
        messages
          .slice(0, index)
          .some(
            ({ mode, route, anyRoute, seq }) =>
              mode === message.mode &&
              anyRoute === message.anyRoute &&
              route.chat === message.route.chat &&
              seq >= message.seq,
          ),
      );
      expect(outOfOrder).toEqual([]);
    }
    const shown = new Set(histories.flatMap(getMessageIds));
    const answered = getEventsByType(session, 'message.settled').filter(({ status }) => status === 'answered');
    expect(answered.filter(({ messageId }) => !shown.has(messageId))).toEqual([]);
  }));

it('follows every tool call with one result, before any other message', () =>
  assertInvariant((_, histories) => {
    const invalid = histories.filter((history) => {
      const results = history.map((entry) => (entry.role === 'tool' ? entry.callId : '-'));
      const expected = history
        .filter(({ role }) => role !== 'tool')
        .flatMap((entry) => ['-', ...(entry.toolCalls ?? []).map(({ id }) => id)]);
      return results.join() !== expected.join();
    });
    expect(invalid).toEqual([]);
  }));

it('closes each request for approval once, and starts its call only after approval', () =>
  assertInvariant((session) => {
    const decided = getEventsByType(session, 'approval.decided');
    expect(decided.map(({ request }) => request)).toEqual(
      getEventsByType(session, 'approval.requested').map(({ seq }) => seq),
    );
    const isApproved = ({ callId, seq }) =>
      decided.some((event) => event.callId === callId && event.decision === 'approved' && event.seq < seq);
    expect(
      getEventsByType(session, 'tool.started').filter((event) => event.callId[0] === 'y' && !isApproved(event)),
    ).toEqual([]);
  }));

it('gives the agent no message while the session is paused', () =>
  assertInvariant((session) => {
    const types = getEventsByType(session, 'session.paused', 'session.resumed', 'run.started', 'messages.steered').map(
      ({ type }) => type,
    );
    expect(types.filter((type, index) => types[index - 1] === 'session.paused' && type !== 'session.resumed')).toEqual(
      [],
    );
  }));

it('takes a message only into a run of its route, unless it is /steer', () =>
  assertInvariant((session) => {
    const findEvent = (id) => session.log.find((event) => event.messageId === id || event.runId === id);
    const misrouted = getEventsByType(session, 'run.started', 'messages.steered').filter(({ runId, messageIds }) =>
      messageIds.map(findEvent).some(({ route, anyRoute }) => !anyRoute && route.chat !== findEvent(runId).route.chat),
    );
    expect(misrouted).toEqual([]);
  }));

it("lets no sender without the right to /stop end another's work, or enable that", () =>
  assertInvariant((session) => {
    const isFromGuest = (id) => session.log.find(({ messageId }) => messageId === id).sender?.id === 'guest';
    const violations = session.commits.flatMap(({ state, events: [received, ...effects] }) => {
      if (received?.type !== 'message.received' || !isFromGuest(received.messageId)) return [];
      // A plain message evicts only under a drop policy that someone with the right has set.
      const allowedStatuses = received.text.startsWith('/') ? [] : ['dropped', 'summarized'];
      return effects.filter(({ type, messageId, status, settings }) => {
        if (type === 'message.settled') return !isFromGuest(messageId) && !allowedStatuses.includes(status);
        if (type === 'run.aborting') return !state.run.unanswered.every(({ id }) => isFromGuest(id));
        return type === 'settings.changed' && settings.drop !== undefined && settings.drop !== state.settings.drop;
      });
    });
    expect(violations).toEqual([]);
  }));

it('leaves no request open in the history of an idle session', () =>
  assertInvariant(({ transcript: { entries } }) => {
    // An operator's reply and a compaction's summary are user entries, but no requests.
    const isOpen = (entry) =>
      entry.role === 'user' ? !/\n(by a person|summary)$/.test(entry.text) : entry.toolCalls?.length !== 0;
    expect(entries.slice(-1).filter(isOpen)).toEqual([]);
  }));

it('is rebuilt whole from its stored log, or from a stored snapshot and the rest', () =>
  assertInvariant((session) => {
    const roundTripJson = (value) => JSON.parse(JSON.stringify(value));
    const log = roundTripJson(session.log);
    expect(log.map(({ seq }) => seq)).toEqual(log.map((_, index) => index + 1));

    const half = Math.floor(log.length / 2);
    const snapshot = roundTripJson(log.slice(0, half).reduce(evolve, INITIAL_STATE));
    expect(snapshot).toEqual(session.log.slice(0, half).reduce(evolve, INITIAL_STATE));
    expect(log.slice(half).reduce(evolve, snapshot)).toEqual(session.state);

    const transcript = new Transcript(session.state.historyStartSeq);
    transcript.applyEvents(log);
    expect(transcript.entries).toEqual(session.transcript.entries);
  }));

it('has the same history after rewinds as a new fold of its log', async () => {
  const rewindAction = fc.record({ kind: fc.constant('rewind'), choice: fc.nat(5) });
  const actionLists = fc.array(fc.oneof({ weight: 10, arbitrary: action }, rewindAction), {
    maxLength: 120,
    size: 'max',
  });
  const property = fc.property(actionLists, (actions) => {
    const session = new Simulation();
    runActions(session, actions);
    const expected = new Transcript(session.state.historyStartSeq, session.state.rewinds);
    expected.applyEvents(session.log);
    expect(session.transcript.entries).toEqual(expected.entries);
    expect(session.transcript.charCount).toBe(expected.charCount);
  });
  await fc.assert(property, { seed: 20270107, numRuns: 250 });
});
