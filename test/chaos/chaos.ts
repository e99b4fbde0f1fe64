import { waitUntil } from '../support/index.ts';
import { MockAgent } from './agent.ts';
import { LoadBalancedClient } from './balancer.ts';
import type { Deployment } from './deployment.ts';
import { TrafficDriver } from './driver.ts';
import { FaultInjector, planFaults, type FaultKind } from './faults.ts';
import type { SessionKind, SessionRecord } from './records.ts';
import { Report } from './report.ts';

const FAULT_GAP_MS = 2100;
const MESSAGES_PER_MS = 0.25;
/** How long traffic continues after the last fault is injected. */
const TAIL_MS = 4000;

export interface Plan {
  messages: number;
  faults: number;
  seed: number;
  kinds?: FaultKind[];
  sessions?: SessionKind[];
}

export const getPlannedDurationMs = ({ messages, faults }: Plan): number =>
  Math.max(faults * FAULT_GAP_MS, messages / MESSAGES_PER_MS) + TAIL_MS;

export async function runChaos(
  { cluster, codexModel, webhook }: Deployment,
  plan: Plan,
  onProgress: (text: string) => void,
): Promise<Report> {
  const records = new Map<string, SessionRecord>();
  const api = new LoadBalancedClient(cluster);
  const agent = new MockAgent(records, plan.seed);
  const driver = new TrafficDriver(api, records, plan);
  const faults = new FaultInjector(cluster, agent, plan.seed);
  cluster.model.handler = agent.handleModelRequest;
  codexModel.handler = agent.handleModelRequest;
  webhook.onRequest = ({ id, body: { data } }) =>
    records.get(data.session)!.deliveries.push({ id, seq: data.seq, text: data.text });
  cluster.tools.handler = agent.handleToolRun;
  agent.onApprovalRequired = (record, callId) => void driver.decideApproval(record, callId);

  // Fault injection and traffic are paced by each other's progress, so that neither finishes early on a slow machine.
  const startedAt = Date.now();
  const getRemainingMs = () =>
    Math.max(startedAt + getPlannedDurationMs(plan) - Date.now(), (plan.faults - faults.recoveredCount) * FAULT_GAP_MS);
  const injectAllFaults = async () => {
    const recoveries: Promise<void>[] = [];
    for (const [index, kind] of planFaults(plan.faults, plan.seed, plan.kinds).entries()) {
      const progress = ((index + 1) / plan.faults) * (1 - TAIL_MS / getPlannedDurationMs(plan));
      const isDue = () =>
        Date.now() >= startedAt + progress * getPlannedDurationMs(plan) &&
        driver.postedCount >= 0.8 * progress * plan.messages;
      const isTrafficFinished = () => driver.postedCount === plan.messages;
      await waitUntil(
        () => isTrafficFinished() || (isDue() && agent.inFlightCount > 0 && faults.canInjectFault(kind)),
        {
          timeoutMs: 120_000,
        },
      );
      if (isTrafficFinished()) throw new Error(`The traffic ended after ${index} faults. Give it more --messages.`);
      recoveries.push(faults.injectFault(kind));
      if (index % 20 === 19) onProgress(`${index + 1} faults, ${driver.postedCount} messages`);
    }
    await Promise.all(recoveries);
  };
  await Promise.all([driver.sendTraffic(getRemainingMs), injectAllFaults()]);

  const report = new Report(faults.history, api.retries, agent.summaries);
  for (const record of records.values()) report.addSession(record, await driver.readLog(record));
  for (const violation of [...cluster.model.violations, ...codexModel.violations])
    report.violations.push(['invalid history', violation]);
  report.checkTotals(await driver.readUsage(startedAt));
  for (const { steerq } of cluster.processes) report.addProcessOutput(steerq.output);
  for (const error of [...faults.crashes, ...webhook.violations, ...api.unexpectedResponses])
    report.violations.push(['service error', error]);
  return report;
}
