// The spec of `steerq inspect` in apps/cli asserts the action, details and quote of every event type.
import type { SessionEvent } from '../events.js';
import { describeEvent, formatList } from './describe-event.js';
import { pluralize } from './pluralize.js';

describe('describeEvent', () => {
  it.each([
    ['run.aborting', { reason: 'stop' }, 'The run was stopped.'],
    ['run.aborting', { reason: 'interrupt' }, 'The run was interrupted.'],
    ['run.ended', { outcome: 'failed', reason: 'No model.' }, 'The run failed. No model.'],
    ['run.ended', { outcome: 'failed' }, 'The run failed.'],
    ['run.ended', { outcome: 'completed' }, undefined],
    ['run.resumed', { owner: 'w.1', cause: 'crash' }, 'The worker was lost, and another took over.'],
    ['run.resumed', { owner: 'w.1', cause: 'handover' }, 'Another worker took over.'],
    ['run.resumed', { owner: 'w.1', cause: 'approval' }, undefined],
    ['steering.refused', { messageIds: ['a', 'b'] }, 'The runtime rejected the offer of 2 messages.'],
    ['session.paused', {}, 'Paused: a person has the session.'],
    ['session.resumed', {}, 'Resumed: the agent has the session again.'],
    ['history.cleared', {}, 'The history was cleared.'],
    ['history.compacted', { kept: [] }, 'The history was compacted.'],
    ['attachments.withheld', { attachmentIds: ['f'] }, 'The model could not take 1 attachment.'],
    ['message.settled', { status: 'cancelled', notice: 'Stopped.' }, undefined],
    ['unknown.type', {}, undefined],
  ])('gives %s with %j the notice %j', (type, fields, expected) => {
    expect(describeEvent({ type, seq: 1, at: 0, ...fields } as SessionEvent).notice).toBe(expected);
  });
});

test.each([0, 1, 2, 3, 4])('formatList joins %i items as British English does', (itemCount) => {
  const items = ['a', 'b', 'c', 'd'].slice(0, itemCount);
  expect(formatList(items)).toBe(new Intl.ListFormat('en-GB').format(items));
});

test('pluralize uses the singular only for 1, and formats the count with formatCount', () => {
  expect([0, 1, 1000].map((count) => pluralize(count, 'run'))).toEqual(['0 runs', '1 run', '1000 runs']);
  expect(pluralize(1000, 'run', (count) => count.toLocaleString('en'))).toBe('1,000 runs');
});
