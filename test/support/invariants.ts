import type { SessionEvent } from '#libs/session';

/** Every way in which a log of a session at rest breaks steerq's promises. It shares no code with the rules. */
export function findInvariantViolations(events: SessionEvent[]): string[] {
  const violations: string[] = [];
  const messages = new Map<string, 'waiting' | 'taken' | 'settled'>();
  const started = new Set<string>();
  const unapproved = new Set<string>();
  let runId: string | undefined;
  let openCalls: string[] = [];

  for (const [index, event] of events.entries()) {
    const checkInvariant = (condition: boolean, violation: string) =>
      condition || violations.push(`${event.seq} ${event.type}: ${violation}`);
    const markTaken = (ids: string[]) => {
      for (const id of ids) {
        checkInvariant(messages.get(id) === 'waiting', `takes ${id}, which is not waiting`);
        messages.set(id, 'taken');
      }
    };

    checkInvariant(event.seq === index + 1, `should be number ${index + 1}`);
    if (event.type === 'run.started') checkInvariant(!runId, `overlaps ${runId}`);
    else if ('runId' in event) checkInvariant(event.runId === runId, 'is not of the active run');
    if (
      ['assistant.message', 'history.compacted', 'turn.ended', 'messages.steered', 'run.ended'].includes(event.type)
    ) {
      checkInvariant(!openCalls.length, `comes before the results of ${openCalls.join()}`);
    }

    switch (event.type) {
      case 'message.received':
        checkInvariant(!messages.has(event.messageId), 'repeats an id');
        messages.set(event.messageId, 'waiting');
        break;
      case 'message.settled': {
        const state = messages.get(event.messageId) ?? 'unknown';
        const allowed = event.status === 'answered' ? ['taken'] : ['waiting', 'taken'];
        checkInvariant(allowed.includes(state), `${event.messageId} is ${event.status} while ${state}`);
        checkInvariant(
          ['answered', 'recorded'].includes(event.status) || !!event.notice,
          'has no notice for the sender',
        );
        messages.set(event.messageId, 'settled');
        break;
      }
      case 'run.started':
        runId = event.runId;
        markTaken(event.messageIds);
        break;
      case 'messages.steered':
      case 'operator.replied':
        markTaken(event.messageIds);
        break;
      case 'assistant.message':
        openCalls = event.toolCalls.map((call) => call.id);
        started.clear();
        unapproved.clear();
        break;
      case 'approval.requested':
        unapproved.add(event.callId);
        break;
      case 'approval.decided':
        if (event.decision === 'approved') unapproved.delete(event.callId);
        break;
      case 'tool.started':
        checkInvariant(openCalls.includes(event.callId), 'is not an open call');
        checkInvariant(!unapproved.has(event.callId), 'was not approved');
        started.add(event.callId);
        break;
      case 'tool.finished':
        checkInvariant(openCalls.shift() === event.callId, 'is not the result that is due');
        checkInvariant(event.result.outcome !== 'ok' || started.has(event.callId), 'succeeded without starting');
        break;
      case 'run.ended':
        runId = undefined;
        break;
    }
  }

  if (runId) violations.push(`${runId} never ended`);
  for (const [id, state] of messages) if (state !== 'settled') violations.push(`${id} has no final status`);
  return violations;
}
