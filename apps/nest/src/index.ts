// `steerq/nest`. Hosts may `require` it, so nothing that it imports may have a top-level `await`.
export type { Instructions, RunContext, SenderContext, ToolContext, ToolFile, ToolImage } from 'steerq/tools';
export type { SteerqConfig, SteerqOptions } from './options.js';
export { SteerqModule } from './steerq.module.js';
export { SteerqService } from './steerq.service.js';
export { AgentTool, type AgentToolOptions } from './tools/agent-tool.decorator.js';
export type { ToolArguments } from './tools/schema-types.js';
