import { StartError } from '#libs/common';

const EXPORTER_PACKAGES = {
  'http/protobuf': '@opentelemetry/exporter-trace-otlp-proto',
  'http/json': '@opentelemetry/exporter-trace-otlp-http',
} as const;
type ExporterPackage = (typeof EXPORTER_PACKAGES)[keyof typeof EXPORTER_PACKAGES];

export const DISABLE_TRACING_HINT = 'To run without traces, set OTEL_SDK_DISABLED=true.';

/** The exporter's package, if the standard variables enable traces. The exporter reads its own variables. */
export function selectExporterPackage(env: NodeJS.ProcessEnv): ExporterPackage | undefined {
  const readVariable = (name: string): string | undefined => env[name]?.trim().toLowerCase() || undefined;
  const findVariableName = (setting: string): string | undefined =>
    [`OTEL_EXPORTER_OTLP_TRACES_${setting}`, `OTEL_EXPORTER_OTLP_${setting}`].find(readVariable);
  const createVariableError = (name: string, expected: string): StartError =>
    new StartError(`${name} must be ${expected}. ${DISABLE_TRACING_HINT}`);

  const endpointVariable = findVariableName('ENDPOINT');
  const exporterName = readVariable('OTEL_TRACES_EXPORTER') ?? (endpointVariable ? 'otlp' : 'none');
  if (exporterName === 'none' || readVariable('OTEL_SDK_DISABLED') === 'true') return undefined;
  if (exporterName !== 'otlp') throw createVariableError('OTEL_TRACES_EXPORTER', 'otlp or none');
  // The SDK would silently ignore an invalid endpoint, and send to localhost.
  if (endpointVariable && !isHttpUrl(readVariable(endpointVariable)!))
    throw createVariableError(endpointVariable, 'a URL such as http://collector:4318');

  const protocolVariable = findVariableName('PROTOCOL');
  if (!protocolVariable) return EXPORTER_PACKAGES['http/protobuf'];
  const entry = Object.entries(EXPORTER_PACKAGES).find(([name]) => name === readVariable(protocolVariable));
  if (!entry) throw createVariableError(protocolVariable, Object.keys(EXPORTER_PACKAGES).join(' or '));
  return entry[1];
}

const isHttpUrl = (text: string): boolean => /^https?:\/\//.test(text) && URL.canParse(text);
