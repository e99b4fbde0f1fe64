export type { AgentConfig } from './schemas/agent.schema.js';
export {
  findChannelAgent,
  getAgentConfigs,
  hasAgent,
  hasNamedAgents,
  hasUserCode,
  hasWorkspace,
  usesDemoModel,
} from './agents.js';
export type {
  BotConfig,
  DiscordConfig,
  SlackConfig,
  TelegramConfig,
  WebhookConfig,
} from './schemas/channels.schema.js';
export { Config } from './config.js';
export { ConfigModule } from './config.module.js';
export { createConfigJsonSchema, JSON_SCHEMA_FILE } from './json-schema.js';
export { DEFAULT_CONFIG_FILE, loadConfig } from './load-config.js';
export { applyModelVariables } from './environment.js';
export type { McpServerConfig } from './schemas/mcp.schema.js';
export {
  DEFAULT_RETRY_TIMEOUT_MS,
  type EndpointConfig,
  type ModelConfig,
  type Provider,
} from './schemas/model.schema.js';
export {
  findOutletName,
  findTenantKey,
  findTenantPrefix,
  findWebhook,
  formatOutletName,
  getBots,
  getChannelConfigKey,
  getOutletNames,
  isReservedWebhook,
  servesTenant,
} from './outlets.js';
export { getQueueDefaults } from './queue-defaults.js';
export { isExplicitRole } from './roles.js';
export { configSchema, type ConfigInput } from './schemas/config.schema.js';
export { Timings } from './timings.js';
export { normalizeName } from './schemas/fields.js';
export type { TenantConfig } from './schemas/tenants.schema.js';
export { createEventPolicy } from './event-policy.js';
export type { TranscriptionConfig } from './schemas/transcription.schema.js';
