import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import type { Attributes, Context, Span, Tracer } from '@opentelemetry/api';
import type { ModelConfig } from '#libs/config';
import type { Commit } from '#libs/event-store';
import { getTakenMessages } from '#libs/session';
import type { CompletedCall, CompletedModelCall, CompletedToolCall, EventOf, SessionEvent } from '#libs/session';
import type { RunClaim } from '../run-tracker.js';
import type { WorkerStatus } from '../worker-status.js';
import { extractContext } from './traceparent.js';

/** Records only the error's type, because its description could quote a message. */
export function setSpanError(span: Span, errorType: string): void {
  span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
}

/** The spans of one worker's part of a run, named by OpenTelemetry's conventions for generative AI. */
export class RunSpans {
  private readonly runSpan: Span;
  private readonly runContext: Context;
  private readonly agentName: string;
  private hasEnded = false;

  constructor(
    private readonly tracer: Tracer,
    { key, agentName, event, traceparent }: RunClaim,
    private readonly model: ModelConfig | undefined,
    private readonly worker: WorkerStatus,
  ) {
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agentName,
      'steerq.session': key,
      'steerq.run.id': event.runId,
      'steerq.run.resumed': event.type === 'run.resumed' ? event.cause : undefined,
    };
    const options = { kind: SpanKind.CONSUMER, startTime: event.at, attributes };
    this.runSpan = tracer.startSpan(`invoke_agent ${agentName}`, options, extractContext(traceparent));
    this.runContext = trace.setSpan(ROOT_CONTEXT, this.runSpan);
    this.agentName = agentName;
  }

  recordEvent(event: SessionEvent, call: CompletedCall | undefined, commit: Commit): void {
    if (this.hasEnded) return;
    if (event.type === 'run.started' || event.type === 'messages.steered') this.recordWaits(event, commit);
    if (call) (call.kind === 'tool' ? this.startToolSpan(call) : this.startModelSpan(call)).end(event.at);
    if (event.type === 'run.ended') this.endRunSpan(event.outcome, event.at);
    if (event.type === 'run.released') this.endRunSpan('released', event.at);
  }

  /** Each message's wait is in that message's trace. The run can be in only one, so the two link to each other. */
  private recordWaits(event: EventOf<'run.started' | 'messages.steered'>, { before, events }: Commit): void {
    const isSteered = event.type === 'messages.steered';
    for (const { id, mode, at: receivedAt, trace: traceparent } of getTakenMessages(event, before, events)) {
      const attributes = { 'steerq.message.id': id, 'steerq.mode': mode, 'steerq.steered': isSteered };
      const options = { startTime: receivedAt, attributes, links: [{ context: this.runSpan.spanContext() }] };
      const parentContext = traceparent ? extractContext(traceparent) : this.runContext;
      const waitSpan = this.tracer.startSpan('wait', options, parentContext);
      waitSpan.end(Math.max(receivedAt, event.at));
      this.runSpan.addLink({ context: waitSpan.spanContext() });
    }
  }

  private endRunSpan(outcome: string, endedAt: number): void {
    this.hasEnded = true;
    if (outcome === 'failed') setSpanError(this.runSpan, outcome);
    this.runSpan.setAttribute('steerq.outcome', outcome).end(endedAt);
  }

  private startToolSpan(call: CompletedToolCall): Span {
    const toolLabel = this.worker.getToolLabel(this.agentName, call.toolName);
    return this.startCallSpan(call, 'execute_tool', toolLabel, SpanKind.INTERNAL, { 'gen_ai.tool.name': toolLabel });
  }

  private startModelSpan(call: CompletedModelCall): Span {
    const model = call.isFallback ? this.model?.fallback : this.model;
    return this.startCallSpan(call, 'chat', model?.name, SpanKind.CLIENT, {
      'gen_ai.provider.name': model?.provider,
      'gen_ai.request.model': model?.name,
      'gen_ai.usage.input_tokens': call.usage?.inputTokens,
      'gen_ai.usage.output_tokens': call.usage?.outputTokens,
      'steerq.compaction': call.isCompaction,
    });
  }

  private startCallSpan(
    { startedAt, outcome }: CompletedCall,
    operation: string,
    target: string | undefined,
    kind: SpanKind,
    callAttributes: Attributes,
  ): Span {
    const attributes = { 'gen_ai.operation.name': operation, ...callAttributes, 'steerq.outcome': outcome };
    const name = target ? `${operation} ${target}` : operation;
    const span = this.tracer.startSpan(name, { kind, startTime: startedAt, attributes }, this.runContext);
    if (outcome === 'error' || outcome === 'failed') setSpanError(span, outcome);
    return span;
  }
}
