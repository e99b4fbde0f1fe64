import { loadModel, probeResponsesApi, HEALTH_CHECK_PROMPT, measureWindow, RunFailedError } from '#libs/agent';
import { getAgentConfigs, type Config, type EndpointConfig } from '#libs/config';
import {
  CHECK_TIMEOUT_MS,
  createOkResult,
  createWarnResult,
  runCheck,
  type CheckResult,
  type Finding,
} from './finding.js';

const WINDOW_PROBE_TOKENS = 16_000;
const OLLAMA_PORT = '11434';
const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '[::1]'];

/** Sends `HEALTH_CHECK_PROMPT` with one runtime's protocol. Resolves to the verb phrase for the finding's `detail`. */
type Probe = (model: EndpointConfig, signal: AbortSignal) => Promise<string>;

/** Probes each model once per runtime kind. A fallback is probed separately, so it cannot mask its primary's failure. */
export function checkModels(config: Config): Promise<Finding[]>[] {
  const findings = new Map<string, Promise<Finding[]>>();
  for (const [name, { model, runtime }] of getAgentConfigs(config)) {
    if (!model || runtime.kind === 'module') continue;
    const modelKey = model === config.model ? 'model' : `agents.${name}.model`;
    const probe = runtime.kind === 'codex' ? probeCodexModel : probeNativeModel;
    for (const [key, modelConfig] of Object.entries({ [modelKey]: model, [`${modelKey}.fallback`]: model.fallback })) {
      const id = `${runtime.kind} ${key}`;
      if (modelConfig && !findings.has(id)) findings.set(id, checkModel(key, modelConfig, probe));
    }
  }
  return [...findings.values()];
}

function checkModel(key: string, model: EndpointConfig, probe: Probe): Promise<Finding[]> {
  const runProbe = async (): Promise<CheckResult[]> => {
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    try {
      const result = createOkResult(`${model.name} ${await probe(model, signal)} at ${new URL(model.baseUrl).host}.`);
      return probe === probeNativeModel ? [result, ...(await checkWindow(key, model))] : [result];
    } catch (error) {
      if (signal.aborted) throw new Error(`The model gave no answer in ${CHECK_TIMEOUT_MS / 1000} seconds.`);
      // The later sentences are advice for a chat.
      throw error instanceof RunFailedError ? new Error(error.message.split(/(?<=\.) /)[0]) : error;
    }
  };
  return runCheck(key, runProbe, (errorMessage) => suggestFix(errorMessage, key));
}

const probeNativeModel: Probe = async (config, signal) => {
  const model = await loadModel(config);
  try {
    await model.generateMessage({
      history: [{ role: 'user', text: HEALTH_CHECK_PROMPT }],
      tools: [],
      signal,
      onText: () => {},
    });
    return 'answers';
  } finally {
    await model.close?.();
  }
};

/** The probe is long, so it is sent only to a server that appears to be self-hosted. */
async function checkWindow(key: string, config: EndpointConfig & { contextTokens?: number }): Promise<CheckResult[]> {
  const { hostname, port } = new URL(config.baseUrl);
  const isSelfHosted = port === OLLAMA_PORT || LOOPBACK_HOSTS.includes(hostname) || !(config.apiKey ?? config.headers);
  if (config.provider !== 'openai-compatible' || !isSelfHosted) return [];

  const model = await loadModel(config);
  const tokenCount = Math.min(config.contextTokens ?? Infinity, WINDOW_PROBE_TOKENS);
  // A model that rejects the probe does not truncate silently.
  const windowTokens = await measureWindow(model, tokenCount, AbortSignal.timeout(CHECK_TIMEOUT_MS)).catch(
    () => undefined,
  );
  await model.close?.();
  if (!windowTokens) return [];
  return [
    createWarnResult(
      `${config.name} silently truncates a prompt to about ${windowTokens} tokens.`,
      `Raise the server's context window (for Ollama, OLLAMA_CONTEXT_LENGTH), or set ${key.replace(/\.fallback$/, '')}.contextTokens to ${windowTokens}.`,
    ),
  ];
}

const probeCodexModel: Probe = async (config, signal) => {
  await probeResponsesApi(config, signal);
  return 'answers the Responses API';
};

export function suggestFix(errorMessage: string, key: string): string {
  if (/proxy in/.test(errorMessage)) return `Correct that variable, or add the host of ${key}.baseUrl to NO_PROXY.`;
  if (/API key/.test(errorMessage)) return `Set ${key}.apiKey to a key that the provider knows.`;
  if (/credit/.test(errorMessage)) return "Add credit to the provider's account.";
  if (/rate of requests|unavailable/.test(errorMessage))
    return "Try again. If it lasts, see the provider's limits and status.";
  if (/connection|no answer|silent/.test(errorMessage))
    return `Check that ${key}.baseUrl can be reached from this machine.`;
  return `Check ${key}.provider, ${key}.baseUrl (it usually ends in /v1), ${key}.name and ${key}.options.`;
}
