import type { EventData } from '#libs/session';

const EVENT_GAP_MS = 300;

/** An export file of ten events a run, in which the nth message reads "Number n." */
export function createLongLog(runs: number): string {
  const eventData = Array.from({ length: runs }, (_, index) => createRunEvents(index + 1)).flat();
  const startedAt = Date.now() - eventData.length * EVENT_GAP_MS;
  const events = eventData.map((data, index) => ({ ...data, seq: index + 1, at: startedAt + index * EVENT_GAP_MS }));
  const header = { format: 'steerq-session', version: 1, events: events.length, items: 0 };
  return [header, ...events].map((line) => JSON.stringify(line)).join('\n');
}

function createRunEvents(n: number): EventData[] {
  const [messageId, runId] = [`message-${n}`, `run-${n}`];
  const call = { runId, callId: `call-${n}`, name: 'work' };
  return [
    { type: 'message.received', messageId, text: `Number ${n}.`, mode: 'steer', opensRun: true },
    { type: 'run.started', runId, messageIds: [messageId], owner: 'worker' },
    { type: 'assistant.message', runId, text: '', toolCalls: [{ id: call.callId, name: call.name, arguments: '{}' }] },
    { type: 'tool.started', ...call },
    { type: 'tool.finished', ...call, result: { text: 'done', outcome: 'ok' } },
    { type: 'turn.ended', runId },
    { type: 'assistant.message', runId, text: 'Done.', toolCalls: [] },
    { type: 'message.settled', messageId, status: 'answered', replySeq: n * 10 - 3 },
    { type: 'turn.ended', runId },
    { type: 'run.ended', runId, outcome: 'completed' },
  ];
}
