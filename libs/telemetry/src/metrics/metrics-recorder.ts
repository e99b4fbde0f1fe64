import { Injectable, Optional } from '@nestjs/common';
import { getAgentConfigs, Config, getOutletNames } from '#libs/config';
import { EventStore, type Commit } from '#libs/event-store';
import {
  DEFAULT_AGENT,
  DELAY_REASONS,
  FINAL_STATUSES,
  MODES,
  getTakenMessages,
  type CompletedCall,
  type SessionEvent,
  type SessionState,
  type Usage,
} from '#libs/session';
import { RunTracker } from '../run-tracker.js';
import { StatsAccumulator } from '../stats/stats-accumulator.js';
import { WorkerStatus } from '../worker-status.js';
import { Instruments } from './instruments.js';

const TOKEN_KINDS = Object.entries({
  inputTokens: 'input',
  outputTokens: 'output',
  cacheReadTokens: 'cache_read',
  cacheWriteTokens: 'cache_write',
  reasoningTokens: 'reasoning',
} satisfies Record<keyof Usage, string>) as [keyof Usage, string][];

/** The two timestamps may come from different machines' clocks. */
const getElapsedMs = (startedAt: number, { at }: SessionEvent): number => Math.max(0, at - startedAt);
const getElapsedSeconds = (startedAt: number, event: SessionEvent): number => getElapsedMs(startedAt, event) / 1000;

/** Counts the events that this process commits. Each event has one writer, so sums over all processes are exact. */
@Injectable()
export class MetricsRecorder {
  constructor(
    private readonly metrics: Instruments,
    private readonly stats: StatsAccumulator,
    eventStore: EventStore,
    runTracker: RunTracker,
    config: Config,
    @Optional() private readonly worker?: WorkerStatus,
  ) {
    this.initializeSeries(config);
    eventStore.onCommit((_session, commit) => this.recordCommit(commit));
    runTracker.observeRuns(({ agentName }) => (event, call) => {
      if (call) this.recordCall(call, event, agentName);
    });
  }

  private recordCommit({ before, after, events, enqueuingCommands }: Commit): void {
    for (const { createdAt } of enqueuingCommands)
      this.metrics.acceptSeconds.observe((performance.now() - createdAt) / 1000);
    for (const event of events) this.recordEvent(event, before, events, after.agent ?? DEFAULT_AGENT);
  }

  private recordCall(call: CompletedCall, event: SessionEvent, agent: string): void {
    const durationSeconds = getElapsedSeconds(call.startedAt, event);
    if (call.kind === 'model') return this.metrics.modelSeconds.observe({ agent }, durationSeconds);
    const tool = this.worker?.getToolLabel(agent, call.toolName);
    this.metrics.toolSeconds.observe({ tool, outcome: call.outcome }, durationSeconds);
  }

  private recordEvent(event: SessionEvent, before: SessionState, events: readonly SessionEvent[], agent: string): void {
    const { metrics, stats } = this;
    switch (event.type) {
      case 'message.received':
        stats.counts.accepted++;
        return metrics.messagesReceived.inc({ mode: event.mode ?? 'none' });
      case 'message.settled':
        if (event.status === 'answered' || event.status === 'failed') stats.counts[event.status]++;
        return metrics.messagesSettled.inc({ status: event.status });
      case 'run.started':
      case 'messages.steered':
        for (const { mode, at } of getTakenMessages(event, before, events)) {
          stats.addWait(getElapsedMs(at, event));
          metrics.waitSeconds.observe({ mode }, getElapsedSeconds(at, event));
          if (event.type === 'messages.steered') metrics.steerDelaySeconds.observe(getElapsedSeconds(at, event));
        }
        return;
      case 'run.delayed':
        return metrics.runDelays.inc({ reason: event.reason });
      case 'run.resumed':
        return metrics.runResumes.inc({ cause: event.cause });
      case 'run.ended':
        metrics.runSeconds.observe({ agent }, getElapsedSeconds(before.run?.startedAt ?? event.at, event));
        return metrics.runsEnded.inc({ agent, outcome: event.outcome });
      case 'assistant.message':
        if (event.fallback) metrics.modelFallbacks.inc({ agent });
        return this.countTokens(agent, event.usage);
      case 'history.compacted':
        metrics.compactions.inc({ agent });
        return this.countTokens(agent, event.usage);
      case 'usage.recorded':
        return this.countTokens(agent, event.usage);
      case 'tool.finished':
        return metrics.toolResults.inc({ outcome: event.result.outcome });
      case 'approval.decided':
        // A task's decision is counted in its child session.
        return event.taskId ? undefined : metrics.approvals.inc({ decision: event.decision });
      case 'delivery.completed':
      case 'delivery.failed':
        return this.countDelivery(event, before);
    }
  }

  private countTokens(agent: string, usage?: Usage): void {
    if (!usage) return;
    for (const [field, kind] of TOKEN_KINDS) {
      const tokens = usage[field] ?? 0;
      if (tokens > 0 && Number.isFinite(tokens)) this.metrics.tokens.inc({ agent, kind }, tokens);
    }
  }

  private countDelivery(event: SessionEvent & { deliverySeq: number }, { outbox }: SessionState): void {
    const delivery = outbox?.pending.find(({ seq }) => seq === event.deliverySeq);
    if (!delivery) return;
    const { via: outlet, since } = delivery;
    const outcome = event.type === 'delivery.completed' ? 'delivered' : 'failed';
    this.metrics.deliveries.inc({ outlet, outcome });
    if (outcome === 'delivered') this.metrics.deliverySeconds.observe({ outlet }, getElapsedSeconds(since, event));
  }

  /** Prometheus sees no increase in a series that first appears as 1, so an alert would miss the first failure. */
  private initializeSeries(config: Config): void {
    const { metrics } = this;
    for (const mode of MODES) metrics.messagesReceived.inc({ mode }, 0);
    for (const status of FINAL_STATUSES) metrics.messagesSettled.inc({ status }, 0);
    for (const code of ['queue-full', 'rate-limited', 'unavailable', 'internal'])
      metrics.requestsRejected.inc({ code }, 0);
    for (const cause of ['handover', 'approval', 'delay', 'crash']) metrics.runResumes.inc({ cause }, 0);
    for (const reason of DELAY_REASONS) metrics.runDelays.inc({ reason }, 0);
    for (const outcome of ['ok', 'error', 'unknown']) metrics.toolResults.inc({ outcome }, 0);
    for (const agent of getAgentConfigs(config).keys()) {
      metrics.modelFallbacks.inc({ agent }, 0);
      for (const outcome of ['completed', 'aborted', 'failed']) metrics.runsEnded.inc({ agent, outcome }, 0);
    }
    for (const outlet of getOutletNames(config)) {
      for (const outcome of ['delivered', 'failed']) metrics.deliveries.inc({ outlet, outcome }, 0);
    }
  }
}
