import { SpanKind, type Tracer } from '@opentelemetry/api';
import { setGlobalErrorHandler } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { TracerProvider, type SpanExporter } from '@opentelemetry/sdk-trace';
import { logger } from '#libs/common/logger';
import { getAgentConfigs, type Config } from '#libs/config';
import { CommandRejectedError } from '#libs/session';
import type { RunTracker } from '../run-tracker.js';
import type { WorkerStatus } from '../worker-status.js';
import { RunSpans, setSpanError } from './run-spans.js';
import { createSampler, createSpanProcessor } from './sdk-options.js';
import { extractContext, formatTraceparent } from './traceparent.js';
import { TracingService } from './tracing.service.js';

const ERROR_LOG_INTERVAL_MS = 60_000;

interface TracingOptions {
  exporter: SpanExporter;
  config: Config;
  role: string;
  version: string;
}

export class OtelTracingService extends TracingService {
  private readonly provider: TracerProvider;
  private readonly tracer: Tracer;
  private errorLoggedAt = -Infinity;

  constructor({ exporter, config, role, version }: TracingOptions, runTracker: RunTracker, worker?: WorkerStatus) {
    super();
    const resource = defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'steerq', 'service.version': version, 'steerq.role': role }))
      .merge(detectResources({ detectors: [envDetector] }));
    const spanProcessors = [createSpanProcessor(exporter)];
    this.provider = new TracerProvider({ resource, sampler: createSampler(), spanProcessors });
    this.tracer = this.provider.getTracer('steerq', version);
    setGlobalErrorHandler((error) => this.logExportError(error));
    if (worker) this.traceRuns(runTracker, config, worker);
  }

  async traceAcceptance<Stored extends { id: string }>(
    key: string,
    traceparent: string | undefined,
    storeMessage: (traceparent: string) => Promise<Stored>,
  ): Promise<Stored> {
    const options = { kind: SpanKind.PRODUCER, attributes: { 'steerq.session': key } };
    const span = this.tracer.startSpan('accept', options, extractContext(traceparent));
    try {
      const stored = await storeMessage(formatTraceparent(span));
      span.setAttribute('steerq.message.id', stored.id);
      return stored;
    } catch (error) {
      setSpanError(span, error instanceof CommandRejectedError ? error.code : (error as Error).constructor.name);
      throw error;
    } finally {
      span.end();
    }
  }

  async flushAndStop(): Promise<void> {
    await this.provider.shutdown().catch((error: unknown) => this.logExportError(error));
  }

  private traceRuns(runTracker: RunTracker, config: Config, worker: WorkerStatus): void {
    const agents = getAgentConfigs(config);
    runTracker.observeRuns((claim) => {
      const spans = new RunSpans(this.tracer, claim, agents.get(claim.agentName)?.model, worker);
      return (event, call, commit) => spans.recordEvent(event, call, commit);
    });
  }

  /** Throttled, because an unavailable collector fails every batch. */
  private logExportError(error: unknown): void {
    if (performance.now() - this.errorLoggedAt < ERROR_LOG_INTERVAL_MS) return;
    this.errorLoggedAt = performance.now();
    const { message, code } = error as { message?: string; code?: string };
    logger.warn({ cause: message || code }, 'Could not export traces');
  }
}
