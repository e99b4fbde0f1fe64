import { projectChatItems, projectChatMessage, projectChatSession } from './chat-view.js';

const STAMP = { seq: 1, at: 2 };
const USAGE = { inputTokens: 1, outputTokens: 2 };
const CALL = { runId: 'r', callId: 'c', name: 'refund' };

it.each([
  [
    { type: 'message.received', messageId: 'm', text: 'A', sender: { id: 'u' } },
    { tools: ['refund'], trace: '00-', via: 'webhook', sender: { id: 'u', laterField: 1 } },
  ],
  [{ type: 'message.due', message: { id: 'm', text: 'A' } }, { message: { id: 'm', text: 'A', tools: ['refund'] } }],
  [
    { type: 'message.due', message: { id: 'm', text: '', kind: 'event' } },
    { message: { id: 'm', text: 'Paid', kind: 'event', attachments: [{ id: 'a' }] } },
  ],
  [
    { type: 'run.started', runId: 'r', messageIds: ['m'] },
    { owner: 'worker', tools: ['refund'], summary: 'S' },
  ],
  [
    { type: 'assistant.message', runId: 'r', text: 'B', toolCalls: [{ id: 'c', name: 'refund' }] },
    { toolCalls: [{ id: 'c', name: 'refund', arguments: '{}' }], reasoning: { data: 'R' }, usage: USAGE },
  ],
  [{ type: 'tool.finished', ...CALL, result: { outcome: 'ok' } }, { result: { outcome: 'ok', text: 'T' } }],
  [{ type: 'approval.requested', ...CALL, expiresAt: 3 }, { args: { amount: 1 } }],
  [
    { type: 'approval.decided', ...CALL, request: 1, decision: 'denied' },
    { reason: 'R', sender: { id: 'staff' } },
  ],
  [
    { type: 'run.ended', runId: 'r', outcome: 'failed' },
    { usage: USAGE, reason: 'R', laterField: 1 },
  ],
])('gives %j without %j', (visibleFields, storedFields) => {
  expect(projectChatItems([{ ...STAMP, ...visibleFields, ...storedFields }])).toStrictEqual([
    { ...STAMP, ...visibleFields },
  ]);
});

it('omits every type that is not listed, and keeps deltas', () => {
  const types = ['tool.returned', 'history.compacted', 'usage.recorded', 'delivery.queued', 'run.resumed'];
  const events = [...types, 'later.type', 'constructor'].map((type) => ({ ...STAMP, type }));
  const delta = { type: 'delta', runId: 'r', attempt: 1, text: 'B' };
  expect(projectChatItems([...events, delta])).toEqual([delta]);
});

it.each([
  ['/deny 7 looks like\nfraud \n', true, '/deny 7'],
  ['/deny 7 7', true, '/deny 7'],
  ['/deny 7', true, '/deny 7'],
  ['/deny ALL fraud', true, '/deny ALL'],
  ['/deny fraud', true, '/deny'],
  ['/deny@bot fraud is likely', true, '/deny@bot'],
  ['/deny 7 as plain text', false, '/deny 7 as plain text'],
  ['/steer to the left', true, '/steer to the left'],
])('gives the text %j with commands %s as %j', (text, commands, expectedText) => {
  const [event] = projectChatItems([{ type: 'message.received', text, commands }]);
  expect([event.text, projectChatMessage({ text, commands }).text]).toEqual([expectedText, expectedText]);
});

it("omits a session's usage and the arguments of its approvals", () => {
  const approval = { seq: 1, callId: 'c', name: 'refund', expiresAt: 3 };
  const session = { key: 'k', seq: 1, state: 'running', waiting: [{ id: 'm', text: 'A', status: 'queued' }] };
  expect(projectChatSession({ ...session, usage: USAGE, approvals: [{ ...approval, args: {} }] })).toStrictEqual({
    ...session,
    approvals: [approval],
  });
});
