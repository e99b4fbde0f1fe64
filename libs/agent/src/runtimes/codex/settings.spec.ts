import { configSchema } from '#libs/config';
import { formatConfigFile } from './config-file.js';
import { buildServerSettings, removeCatalogTools, buildThreadSettings } from './settings.js';

const buildSettings = (model, config?) =>
  buildServerSettings(
    configSchema.parse({
      runtime: { kind: 'codex', config },
      model: { baseUrl: 'http://127.0.0.1:9/v1', name: 'm', ...model },
    }),
    '/models.json',
  );

test.each([
  [{ provider: 'anthropic' }, 'model.provider cannot be "anthropic"'],
  [{ maxOutputTokens: 9 }, 'cannot use model.maxOutputTokens'],
])('rejects a model with %j', (model, message) => {
  expect(() => buildSettings(model)).toThrow(message);
});

test('passes the API key in the environment, and not in the configuration', () => {
  const { commandLine, file, secrets } = buildSettings({ apiKey: 'sk-secret' });

  expect(secrets).toEqual({ STEERQ_SECRET_0: 'Bearer sk-secret' });
  expect(file).toContainEqual([['model_providers', 'steerq', 'env_http_headers', 'authorization'], 'STEERQ_SECRET_0']);
  expect(JSON.stringify([commandLine, file])).not.toContain('sk-secret');
});

test("runtime.config replaces steerq's settings, which would otherwise take precedence on the command line", () => {
  const overrides = { model: 'other', web_search: 'live', 'otel.metrics_exporter.otlp-http.protocol': 'json' };
  const { commandLine, file } = buildSettings({}, overrides);

  expect(Object.keys(commandLine).filter((key) => /^(web_search|otel|feedback)/.test(key))).toEqual([
    'feedback.enabled',
  ]);
  expect(formatConfigFile(file).match(/^"(model|web_search|otel)".*/gm)).toEqual([
    '"model" = "other"',
    '"web_search" = "live"',
    '"otel"."metrics_exporter"."otlp-http"."protocol" = "json"',
  ]);
});

test('only a thread with a workspace can write files', () => {
  expect(buildThreadSettings([])).toMatchObject({ sandbox: 'read-only', approvalPolicy: 'never', environments: [] });
  expect(buildThreadSettings([], undefined, '/repo')).toMatchObject({ sandbox: 'workspace-write', cwd: '/repo' });
});

test('only a workspace keeps the patch tool in the catalog', () => {
  const catalog = { models: [{ apply_patch_tool_type: 'freeform', experimental_supported_tools: ['clock'] }] };
  const expected = { tool_mode: 'direct', experimental_supported_tools: [] };

  expect(removeCatalogTools(catalog).models).toEqual([{ ...expected, apply_patch_tool_type: null }]);
  expect(removeCatalogTools(catalog, '/repo').models).toEqual([{ ...expected, apply_patch_tool_type: 'freeform' }]);
});
