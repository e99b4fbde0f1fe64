import { jest } from '@jest/globals';
import { TOOL_RESULTS } from '#libs/session';
import { ToolCallTracker } from './tool-call-tracker.js';

const CONFIGURED_CALL = { id: 'a', name: 'work', arguments: '{}' };
const CODEX_CALL = { id: 'b', name: 'exec_command', arguments: '{}' };
const MESSAGE = { text: '', toolCalls: [CONFIGURED_CALL, CODEX_CALL] };

function createTracker() {
  const server = { sendResponse: jest.fn() };
  const steps = {
    recordMessage: jest.fn(),
    executeToolCalls: jest.fn(),
    recordToolResult: jest.fn(),
    flushSteps() {},
    endTurn() {},
    getToolResults: async () => new Map([['a', { outcome: 'ok', text: 'done' }]]),
  };
  const run = { steps, tools: [{ name: 'work' }], history: { getEntries() {} } };
  return {
    tracker: new ToolCallTracker({ server, settings: { cwd: '/repo' } }, run, {
      releasePermit() {},
      async acquirePermit() {},
    }),
    server,
    steps,
  };
}

test('executes only configured tools, and responds to Codex only after the message is recorded', async () => {
  const { tracker, server, steps } = createTracker();
  tracker.enqueueRequest({ id: 7, method: 'item/tool/call', params: { callId: 'a' } });
  await tracker.respondToRequests(false);
  expect(server.sendResponse).not.toHaveBeenCalled();

  await tracker.recordAndExecute(MESSAGE);
  await tracker.respondToRequests(false);

  expect(steps.recordMessage.mock.calls).toEqual([[MESSAGE, [CODEX_CALL]]]);
  expect(steps.executeToolCalls.mock.calls).toEqual([[[CONFIGURED_CALL]]]);
  expect(server.sendResponse.mock.calls).toEqual([
    [7, { success: true, contentItems: [{ type: 'inputText', text: 'done' }] }],
  ]);
});

test("records a declined call of Codex's as an error", async () => {
  const { tracker, steps } = createTracker();
  await tracker.recordAndExecute(MESSAGE);
  tracker.trackItemStatus({ id: 'b', status: 'declined' });
  await tracker.completeCall('a', 'done');
  await tracker.completeCall('b', 'rejected');

  expect(steps.recordToolResult.mock.calls).toEqual([['b', { outcome: 'error', text: 'rejected' }]]);
  expect(tracker.isEmpty).toBe(true);
});

test("records an unknown outcome only for Codex's own calls", async () => {
  const { tracker, steps } = createTracker();
  await tracker.recordAndExecute(MESSAGE);
  await tracker.recordUnknownResults();

  expect(steps.recordToolResult.mock.calls).toEqual([['b', TOOL_RESULTS.unknown]]);
});
