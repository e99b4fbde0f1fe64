import { loadAgent } from '#libs/agent';
import { getAgentConfigs, usesDemoModel, type AgentConfig, type Config } from '#libs/config';
import { DEFAULT_AGENT, pluralize } from '#libs/session';
import {
  createFailResult,
  createOkResult,
  createWarnResult,
  runCheck,
  type CheckResult,
  type Finding,
} from './finding.js';

export const checkAgents = (config: Config): Promise<Finding[]>[] =>
  [...getAgentConfigs(config)].map(([name, agent]) => {
    const prefix = name === DEFAULT_AGENT ? '' : `agents.${name}.`;
    const suggestFix = (): string => `Correct ${prefix}tools or ${prefix}runtime. Until then no worker starts.`;
    return runCheck(`agent ${name}`, () => checkAgent(agent, config, prefix), suggestFix);
  });

async function checkAgent(agent: AgentConfig, config: Config, keyPrefix: string): Promise<CheckResult | CheckResult[]> {
  const loadedAgent = await loadAgent(agent, config);
  await loadedAgent.catalog.firstListing;
  const problems = loadedAgent.catalog.getProblems();
  const toolCountText = pluralize(loadedAgent.tools.getSpecs(undefined).length, 'tool');
  await loadedAgent.close();
  const fix = `Check the MCP server, and ${keyPrefix}tools. Runs that may use a server wait until it has a valid tool list.`;
  if (problems.length > 0) return problems.map((problem) => createFailResult(problem, fix));
  if (!usesDemoModel(agent)) return createOkResult(`The ${agent.runtime.kind} runtime loads, with ${toolCountText}.`);
  return createWarnResult(
    'No model is configured, so the scripted demo model answers.',
    'Set STEERQ_MODEL_BASE_URL, STEERQ_MODEL_NAME and STEERQ_MODEL_API_KEY, or `model` in the configuration.',
  );
}
