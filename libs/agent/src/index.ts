export { AgentRegistry } from './agent-registry.js';
export { loadAgent } from './load-agent.js';
export { DEMO_TOOLS } from './models/demo.js';
export { createConnectionError, createStatusError } from './models/http-errors.js';
export { loadModel } from './models/load-model.js';
export type { Run, RunHistory, SteeringOffer, SteeringOffers, ToolSpec, TurnSteps } from './run.js';
export { RunFailedError, type Runtime } from './runtime.js';
export { ToolRegistry } from './tools/tool-registry.js';
export type { Tool } from './tools/tool.js';
