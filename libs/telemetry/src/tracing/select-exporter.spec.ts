import { selectExporterPackage } from './select-exporter.js';

const PROTOBUF_EXPORTER = '@opentelemetry/exporter-trace-otlp-proto';
const JSON_EXPORTER = '@opentelemetry/exporter-trace-otlp-http';
const ENABLED = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector.example:4318' };

it.each([
  [{}, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: ' ', OTEL_SERVICE_NAME: 'bot' }, undefined],
  [{ ...ENABLED, OTEL_SDK_DISABLED: ' TRUE', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, undefined],
  [{ ...ENABLED, OTEL_TRACES_EXPORTER: 'None' }, undefined],
  [ENABLED, PROTOBUF_EXPORTER],
  [{ OTEL_TRACES_EXPORTER: 'otlp' }, PROTOBUF_EXPORTER],
  [
    { ...ENABLED, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'HTTP/JSON ' },
    JSON_EXPORTER,
  ],
])('%j selects %s', (env, exporter) => {
  expect(selectExporterPackage(env)).toBe(exporter);
});

it.each([
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' }, 'OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as'],
  [
    { ...ENABLED, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
    'OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json.',
  ],
  [{ OTEL_TRACES_EXPORTER: 'zipkin' }, 'OTEL_TRACES_EXPORTER must be otlp or none.'],
])('%j is rejected', (env, cause) => {
  expect(() => selectExporterPackage(env)).toThrow(cause);
});
