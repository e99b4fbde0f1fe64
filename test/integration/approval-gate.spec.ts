// A runtime's own wait for approval, on a real log.
import { Timings } from '#libs/config';
import { DEFAULT_SETTINGS } from '#libs/session';
import { ApprovalGate } from '../../libs/runner/src/approval-gate.ts';
import { RunLease } from '../../libs/runner/src/run-lease.ts';
import { waitUntil } from '../support/index.ts';
import { useEventStore } from '../support/use-event-store.ts';

const opened = useEventStore();

it('ends with a no when its call gets a result first', async () => {
  const policy = { defaults: DEFAULT_SETTINGS, gatherMs: 0, role: {} };
  await opened.eventStore
    .getSession('gate')
    .executeCommand({ type: 'receive', message: { id: 'A', text: 'A' }, policy });
  using lease = new RunLease(opened.eventStore, opened.leaseRenewal, new Timings(), 'gate', 'w');
  await lease.claimRun('r');
  await lease.appendStep({
    type: 'recordAssistantMessage',
    text: '',
    toolCalls: [{ id: 'c', name: 'shell', arguments: '{}' }],
  });

  const gate = new ApprovalGate(lease, { approvalTimeoutMs: 3_600_000 });
  let approved;
  void gate.waitForDecision({ callId: 'c', name: 'shell', args: {} }).then((answer) => (approved = answer));
  await waitUntil(() => lease.run.approvals);
  await lease.appendStep({ type: 'finishTool', callId: 'c', result: { outcome: 'error', text: 'Timed out.' } });

  await waitUntil(() => approved !== undefined);
  expect(approved).toBe(false);
});
