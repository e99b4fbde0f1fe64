import { readFileSync } from 'node:fs';
import { configSchema } from '#libs/config';
import { Simulation } from '../../../session/src/testing/simulation.ts';
import { StatsAccumulator } from '../stats/stats-accumulator.js';
import { Instruments } from './instruments.js';
import { MetricsRecorder } from './metrics-recorder.js';

const findMatches = (pattern, file) => [...new Set(readFileSync(file, 'utf8').match(pattern))].sort();

describe('the manual', () => {
  const METRIC_NAME = /\b(steerq|process)_\w+?(?=(_bucket)?\b)/g;
  const names = new Instruments().registry.getMetricsAsArray().map(({ name }) => name);

  it('describes every metric and no other', () => {
    expect(findMatches(METRIC_NAME, 'docs/monitoring.md')).toEqual(names.toSorted());
  });

  it('has alerts only on metrics that exist, and says what to do about each', () => {
    const rules = 'examples/prometheus/rules.yml';
    expect(findMatches(METRIC_NAME, rules).filter((name) => !names.includes(name))).toEqual([]);
    expect(findMatches(/(?<=^### )Steerq\w+/gm, 'docs/operations.md')).toEqual(findMatches(/(?<=alert: )\w+/g, rules));
  });
});

it('counts deliveries by outlet, and times a retried one from its retry', async () => {
  const metrics = new Instruments();
  let listener;
  const eventStore = { onCommit: (callback) => (listener = callback) };
  new MetricsRecorder(metrics, new StatsAccumulator(), eventStore, { observeRuns() {} }, configSchema.parse({}));
  const session = new Simulation();
  const applyReport = (type, deliverySeq) => {
    const before = session.state;
    session.now += 1000;
    const events = session.applyCommand({ type: 'report', report: { type, deliverySeq, reason: 'Blocked.' } });
    listener(session, { before, after: session.state, events, enqueuingCommands: [] });
  };

  const { seq } = session.postMessage('/status', { via: 'webhook', route: { channel: 'webhook' } }).at(-1);
  for (const type of ['delivery.failed', 'delivery.retried', 'delivery.completed']) applyReport(type, seq);

  expect((await metrics.registry.metrics()).match(/^steerq_deliver\w+_(total|sum|count)\b.*/gm)).toEqual([
    'steerq_deliveries_total{outlet="webhook",outcome="failed"} 1',
    'steerq_deliveries_total{outlet="webhook",outcome="delivered"} 1',
    'steerq_delivery_seconds_sum{outlet="webhook"} 1',
    'steerq_delivery_seconds_count{outlet="webhook"} 1',
  ]);
});
