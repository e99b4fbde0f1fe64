import { createRequire } from 'node:module';
import type * as Prometheus from 'prom-client';

// The package's index also loads its cluster and push clients and OpenTelemetry's API: about 45 ms of CPU at each start.
// These paths are private, so package.json pins the exact version.
const require = createRequire(import.meta.url);

export const Registry: typeof Prometheus.Registry = require('prom-client/lib/registry.js');
export const Counter: typeof Prometheus.Counter = require('prom-client/lib/counter.js');
export const Gauge: typeof Prometheus.Gauge = require('prom-client/lib/gauge.js');
export const Histogram: typeof Prometheus.Histogram = require('prom-client/lib/histogram.js');
