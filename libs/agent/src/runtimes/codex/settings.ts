// Codex's configuration. Every feature that reaches the host or the network is disabled, except the model and a
// workspace.
import { StartError } from '#libs/common';
import type { AgentConfig, ModelConfig } from '#libs/config';
import { getAuthorizationHeader } from '../../models/authorization.js';
import { NO_PARAMETERS } from '../../models/sanitize.js';
import { joinInstructions } from '../../instructions.js';
import type { ToolSpec } from '../../run.js';
import type { ConfigEntry } from './config-file.js';
import type { JsonValue, ThreadStartParams } from './generated.js';

const DISABLED_FEATURES = [
  // A steer would interrupt the model's response, and an unreachable endpoint would be retried indefinitely.
  'instant_interrupt',
  'unbounded_connection_retries',
  // Tools and access to the host.
  'shell_tool',
  'shell_snapshot',
  'view_image',
  'image_generation',
  'browser_use',
  'computer_use',
  'sleep_tool',
  'goals',
  'hooks',
  'multi_agent',
  'workspace_dependencies',
  'external_agent_memory_import',
  'incremental_exec_tools',
  // Calls to anything but the model.
  'apps',
  'plugins',
  'remote_plugin',
  'tool_suggest',
  'api_key_model_discovery',
  'daemon_auto_start',
  'daemon_updates',
  'statsig_gates',
];

const BASE_CONFIG = {
  ...Object.fromEntries(DISABLED_FEATURES.map((feature) => [`features.${feature}`, false])),
  'agents.enabled': false,
  'analytics.enabled': false,
  'feedback.enabled': false,
  'otel.metrics_exporter': 'none',
  check_for_update_on_startup: false,
  web_search: 'disabled',
  'skills.bundled.enabled': false,
  'skills.include_instructions': false,
  'tools.experimental_request_user_input.enabled': false,
  'shell_environment_policy.inherit': 'core',
  cli_auth_credentials_store: 'file',
};

/** steerq retries instead, within the circuit breaker and the limits. */
const NO_RETRIES = { request_max_retries: 0, stream_max_retries: 0 };

const CHAT_INSTRUCTIONS = 'You are a helpful assistant in a chat.';

type Settings = Record<string, JsonValue>;

/** The keys of `Settings` are dotted paths of Codex's config.toml. */
export interface ServerSettings {
  /** The safety settings. The command line takes precedence over every file, but other users can read it. */
  commandLine: Settings;
  /** For the private config.toml: the model and `runtime.config`, which may hold secrets. */
  file: ConfigEntry[];
  /** Environment variables. */
  secrets: Record<string, string>;
}

export function buildServerSettings({ model, runtime }: AgentConfig, catalogPath: string): ServerSettings {
  const { config: overrides = {}, workspace } = runtime;
  const provider = model ? buildProviderSettings(model) : { config: buildLoginSettings(overrides), secrets: {} };
  const fileSettings = { ...omitOverriddenKeys(provider.config, overrides), ...overrides };
  const file = Object.entries(fileSettings).map(([key, value]): ConfigEntry => [key.split('.'), value]);
  // Otherwise Codex trusts the workspace, whose .codex/config.toml can then open the sandbox and start programs.
  if (workspace) file.push([['projects', workspace, 'trust_level'], 'untrusted']);
  return {
    commandLine: omitOverriddenKeys({ model_catalog_json: catalogPath, ...BASE_CONFIG }, overrides),
    file,
    secrets: provider.secrets,
  };
}

/** A key is also overridden by a key above or below it, which replaces its table or turns it into one. */
function omitOverriddenKeys(settings: Settings, overrides: Settings): Settings {
  const isOverridden = (key: string): boolean =>
    Object.keys(overrides).some((other) => `${key}.`.startsWith(`${other}.`) || other.startsWith(`${key}.`));
  return Object.fromEntries(Object.entries(settings).filter(([key]) => !isOverridden(key)));
}

const prefixProviderKeys = (providerId: string, settings: Settings): Settings =>
  Object.fromEntries(Object.entries(settings).map(([key, value]) => [`model_providers.${providerId}.${key}`, value]));

/** The retries of a built-in provider cannot be configured, so the login is used through an equivalent provider. */
function buildLoginSettings(overrides: Settings): Settings {
  const { model_provider: providerId, openai_base_url: baseUrl } = overrides;
  if (typeof providerId === 'string')
    return `model_providers.${providerId}.name` in overrides ? prefixProviderKeys(providerId, NO_RETRIES) : {};
  const provider = { name: 'OpenAI', requires_openai_auth: true, ...(baseUrl && { base_url: baseUrl }), ...NO_RETRIES };
  return { model_provider: 'steerq', ...prefixProviderKeys('steerq', provider) };
}

function assertModelSupported(model: ModelConfig): void {
  if (!model.provider.startsWith('openai')) {
    throw new StartError(`Codex supports only the Responses API, so model.provider cannot be "${model.provider}".`);
  }
  const unsupportedKey = (['options', 'maxOutputTokens', 'fallback'] as const).find((key) => model[key] !== undefined);
  if (unsupportedKey)
    throw new StartError(`Codex cannot use model.${unsupportedKey}. Its own settings go in runtime.config.`);
}

function buildProviderSettings(model: ModelConfig): { config: Settings; secrets: Record<string, string> } {
  assertModelSupported(model);
  const { name, baseUrl, apiKey, headers, idleTimeoutMs, contextTokens } = model;
  const url = new URL(baseUrl);
  const provider: Settings = {
    name: 'steerq',
    // Codex appends its path to `base_url`, so the query is passed separately. Codex does not URL-encode it.
    base_url: url.origin + url.pathname,
    ...Object.fromEntries(
      [...url.searchParams].map(([key, value]) => [`query_params.${key}`, encodeURIComponent(value)]),
    ),
    ...NO_RETRIES,
    stream_idle_timeout_ms: idleTimeoutMs,
  };
  const secrets: Record<string, string> = {};
  const credentials = getAuthorizationHeader(url, apiKey);
  const allHeaders = { ...(credentials && { authorization: credentials }), ...headers };
  for (const [index, [header, value]] of Object.entries(allHeaders).entries()) {
    provider[`env_http_headers.${header}`] = `STEERQ_SECRET_${index}`;
    secrets[`STEERQ_SECRET_${index}`] = value;
  }
  return {
    config: {
      model: name,
      model_provider: 'steerq',
      ...(contextTokens && { model_context_window: contextTokens }),
      ...prefixProviderKeys('steerq', provider),
    },
    secrets,
  };
}

export interface ModelCatalog {
  models: object[];
}

/**
 * Codex's model catalog also enables tools. Newer models would call the configured tools from a script, which the log
 * does not record, and would get additional built-in tools.
 */
export const removeCatalogTools = ({ models }: ModelCatalog, workspace?: string): ModelCatalog => ({
  models: models.map((model) => ({
    ...model,
    tool_mode: 'direct',
    experimental_supported_tools: [],
    ...(!workspace && { apply_patch_tool_type: null }),
  })),
});

export function buildThreadSettings(
  tools: readonly ToolSpec[],
  instructions?: string,
  workspace?: string,
  runInstructions?: string,
): ThreadStartParams {
  const commonSettings: ThreadStartParams = {
    experimentalRawEvents: true,
    historyMode: 'legacy',
    dynamicTools: tools.map(({ name, description = '', parameters = NO_PARAMETERS }) => ({
      type: 'function',
      name,
      description,
      inputSchema: parameters as JsonValue,
    })),
  };
  if (workspace) {
    return {
      ...commonSettings,
      developerInstructions: joinInstructions(instructions, runInstructions),
      cwd: workspace,
      sandbox: 'workspace-write',
      approvalPolicy: 'on-request',
      config: { 'features.shell_tool': true },
    };
  }
  return {
    ...commonSettings,
    baseInstructions: joinInstructions(instructions ?? CHAT_INSTRUCTIONS, runInstructions),
    environments: [],
    sandbox: 'read-only',
    approvalPolicy: 'never',
    config: { include_environment_context: false, include_permissions_instructions: false, project_doc_max_bytes: 0 },
  };
}
