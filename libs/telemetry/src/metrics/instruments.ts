import { Injectable } from '@nestjs/common';
import type * as Prometheus from 'prom-client';
import { Counter, Gauge, Histogram, Registry } from './prom-client.js';

const SHORT_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5];
const LONG_BUCKETS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 1800];

/** Every metric. A label's values come from the code or the configuration, never from a sender or a model. */
@Injectable()
export class Instruments {
  readonly registry = new Registry();

  readonly messagesReceived = this.createCounter(
    'steerq_messages_received_total',
    'Messages and commands stored.',
    'mode',
  );
  readonly messagesSettled = this.createCounter(
    'steerq_messages_settled_total',
    'Messages that reached a final status.',
    'status',
  );
  readonly requestsRejected = this.createCounter(
    'steerq_requests_refused_total',
    'HTTP requests answered with a problem.',
    'code',
  );
  readonly acceptSeconds = this.createHistogram(
    'steerq_accept_seconds',
    'Time taken to store a message.',
    SHORT_BUCKETS,
  );
  readonly waitSeconds = this.createHistogram(
    'steerq_wait_seconds',
    'From arrival until a run took the message.',
    LONG_BUCKETS,
    'mode',
  );
  readonly steerDelaySeconds = this.createHistogram(
    'steerq_steer_delay_seconds',
    'From arrival until steered into a run.',
    LONG_BUCKETS,
  );

  readonly runsEnded = this.createCounter('steerq_runs_total', 'Runs that ended.', 'agent', 'outcome');
  readonly runSeconds = this.createHistogram(
    'steerq_run_seconds',
    "From a run's start to its end.",
    LONG_BUCKETS,
    'agent',
  );
  readonly runResumes = this.createCounter(
    'steerq_run_resumes_total',
    'Runs resumed; "crash" is a take-over.',
    'cause',
  );
  readonly runDelays = this.createCounter(
    'steerq_run_delays_total',
    'Times that a run was released to wait for its model.',
    'reason',
  );
  readonly breakerOpen = this.createGauge(
    'steerq_model_breaker_open',
    "1 while the model's circuit breaker is open.",
    'model',
  );
  readonly learnedLimit = this.createGauge(
    'steerq_model_learned_limit',
    'The concurrent requests that the provider was found to allow.',
    'model',
  );
  readonly modelSeconds = this.createHistogram(
    'steerq_model_seconds',
    'Model calls, with their retries.',
    LONG_BUCKETS,
    'agent',
  );
  readonly modelFallbacks = this.createCounter(
    'steerq_model_fallbacks_total',
    'Answers from the fallback model.',
    'agent',
  );
  readonly tokens = this.createCounter('steerq_tokens_total', 'Tokens, as the provider counted them.', 'agent', 'kind');
  readonly toolResults = this.createCounter('steerq_tool_results_total', 'Results given to the model.', 'outcome');
  readonly toolSeconds = this.createHistogram(
    'steerq_tool_seconds',
    'Tool calls that ran.',
    LONG_BUCKETS,
    'tool',
    'outcome',
  );
  readonly approvals = this.createCounter('steerq_approvals_total', 'Requests for approval that ended.', 'decision');
  readonly compactions = this.createCounter('steerq_compactions_total', 'Histories compacted.', 'agent');

  readonly deliveries = this.createCounter('steerq_deliveries_total', 'Deliveries that ended.', 'outlet', 'outcome');
  readonly deliverySeconds = this.createHistogram(
    'steerq_delivery_seconds',
    'From queued to delivered.',
    LONG_BUCKETS,
    'outlet',
  );

  readonly activeRuns = this.createGauge('steerq_runs_active', "This process's active runs.");
  readonly runCapacity = this.createGauge(
    'steerq_runs_capacity',
    'How many runs this process may have; 0 if it is no worker.',
  );
  readonly busySeconds = this.createCounter(
    'steerq_busy_seconds_total',
    "Time in which this process's event loop was not idle.",
  );
  readonly redisUp = this.createGauge('steerq_redis_up', 'Whether this process got an answer from Redis.');
  readonly cpuSeconds = this.createCounter('process_cpu_seconds_total', 'User and system CPU time.');
  readonly memoryBytes = this.createGauge('process_resident_memory_bytes', 'Resident memory.');

  /** These describe all processes together, and are omitted from a scrape while Redis is unavailable. */
  readonly clusterGauges = {
    workers: this.createGauge('steerq_workers', 'Workers alive.'),
    backlogSessions: this.createGauge('steerq_backlog_sessions', 'Sessions that are overdue for a worker.'),
    backlogOldestSeconds: this.createGauge(
      'steerq_backlog_oldest_seconds',
      'For how long the first of them has been overdue.',
    ),
    delayedRuns: this.createGauge('steerq_runs_delayed', 'Runs that wait for their model.'),
    undeliveredSessions: this.createGauge(
      'steerq_undelivered_sessions',
      'Sessions with a reply or notice yet to be delivered.',
    ),
  };

  private createCounter<Label extends string = never>(
    name: string,
    help: string,
    ...labelNames: Label[]
  ): Prometheus.Counter<Label> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private createGauge<Label extends string = never>(
    name: string,
    help: string,
    ...labelNames: Label[]
  ): Prometheus.Gauge<Label> {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }

  private createHistogram<Label extends string = never>(
    name: string,
    help: string,
    buckets: number[],
    ...labelNames: Label[]
  ): Prometheus.Histogram<Label> {
    return new Histogram({ name, help, buckets, labelNames, registers: [this.registry] });
  }
}
