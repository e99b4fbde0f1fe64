import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { applyModelVariables } from '#libs/config';
import type { SteerqConfig } from '../options.js';
import { TEST_OVERRIDES, type CreateTestOverrides } from '../test-overrides.js';
import { serveModel } from './model-server.js';
import type { ScriptedModel } from './scripted-model.js';

export interface OverrideModelOptions {
  /** In place of a temporary private Redis. */
  redisUrl?: string;
}

type AgentInput = Pick<SteerqConfig, 'model' | 'runtime'>;

/**
 * Makes every agent of a `Test.createTestingModule()` builder use `model`. The test gets an empty Redis and no channels,
 * transcription or archive, so that it cannot answer real users or change real data.
 */
export function overrideModel<Builder>(
  builder: { overrideProvider(token: string): { useValue(value: unknown): Builder } },
  model: ScriptedModel,
  { redisUrl }: OverrideModelOptions = {},
): Builder {
  const createOverrides: CreateTestOverrides = async (resources) => {
    const baseUrl = await serveModel(model, resources);
    const { path } = resources.use(await mkdtempDisposable(join(tmpdir(), 'steerq-test-')));
    return {
      redisUrl,
      dataDirectory: path,
      // The `STEERQ_MODEL_` variables can make the top level an agent, whose model must be replaced too.
      transformConfig: (input) => createTestConfig(applyModelVariables(input, process.env) as SteerqConfig, baseUrl),
    };
  };
  return builder.overrideProvider(TEST_OVERRIDES).useValue(createOverrides);
}

function createTestConfig(config: SteerqConfig, baseUrl: string): SteerqConfig {
  const replaceModel = <Agent extends AgentInput>(agent: Agent): Agent => ({
    ...agent,
    model: { baseUrl, name: 'scripted', apiKey: 'scripted' },
    runtime: agent.runtime?.kind === 'codex' ? undefined : agent.runtime,
  });
  const agents = Object.entries(config.agents ?? {}).map(([name, agent]) => [name, replaceModel(agent)] as const);
  // Beside named agents, a model would turn the top level into one more.
  const isAgent = agents.length === 0 || config.model || config.runtime;
  return {
    ...(isAgent ? replaceModel(config) : config),
    agents: Object.fromEntries(agents),
    channels: undefined,
    transcription: undefined,
    archive: undefined,
    redis: undefined,
  };
}
