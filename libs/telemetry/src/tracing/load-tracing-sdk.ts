import type { SpanExporter } from '@opentelemetry/sdk-trace';
import { assertPackagesInstalled } from '#libs/common';
import type { OtelTracingService } from './otel-tracing.service.js';
import { selectExporterPackage, DISABLE_TRACING_HINT } from './select-exporter.js';

const SDK_PACKAGES = ['api', 'core', 'resources', 'sdk-trace'].map((name) => `@opentelemetry/${name}`);

export interface TracingSdk {
  OtelTracingService: typeof OtelTracingService;
  OTLPTraceExporter: new () => SpanExporter;
}

/**
 * Imports OpenTelemetry's optional packages, or resolves to `undefined` if the environment does not enable traces.
 * Rejects with a `StartError` if a variable is invalid or a package is missing.
 */
export async function loadTracingSdk(): Promise<TracingSdk | undefined> {
  const exporterPackage = selectExporterPackage(process.env);
  if (!exporterPackage) return undefined;

  assertPackagesInstalled('Tracing', [...SDK_PACKAGES, exporterPackage], DISABLE_TRACING_HINT);
  const [{ OtelTracingService }, { OTLPTraceExporter }] = await Promise.all([
    import('./otel-tracing.service.js'),
    import(exporterPackage) as Promise<Pick<TracingSdk, 'OTLPTraceExporter'>>,
  ]);
  return { OtelTracingService, OTLPTraceExporter };
}
