import { createCredentials } from '#apps/server';
import { readEnvironmentVariable, readProxyServers } from '#libs/common';
import { loadConfig, type Config } from '#libs/config';
import { loadTracingSdk } from '#libs/telemetry';
import { checkAgents } from '../doctor/agents.js';
import { checkChannels } from '../doctor/channels.js';
import { createOkResult, runCheck, type CheckResult, type Finding } from '../doctor/finding.js';
import { checkModels } from '../doctor/models.js';
import { checkRedis } from '../doctor/redis.js';
import { checkRisks } from '../doctor/risks.js';
import { checkService } from '../doctor/service.js';
import { checkTranscription } from '../doctor/transcription.js';
import { sanitizeLine, sanitizeText, toSafeJson } from '../sanitize.js';

export interface DoctorFlags {
  config?: string;
  url?: string;
  json?: boolean;
}

const MARGIN = ' '.repeat(6);

export async function runDoctorCommand({ config: file, url, json }: DoctorFlags): Promise<void> {
  const findings = await runAllChecks(file, url);
  const isHealthy = findings.every(({ status }) => status !== 'fail');
  console.log(json ? toSafeJson({ healthy: isHealthy, findings }) : findings.map(formatFinding).join('\n'));
  if (!isHealthy) process.exitCode = 1;
}

async function runAllChecks(file?: string, url?: string): Promise<Finding[]> {
  const token = readEnvironmentVariable('STEERQ_TOKEN');
  let config: Config | undefined;
  const checkConfig = async (): Promise<CheckResult> => {
    const loadedConfig = loadConfig({ file, env: process.env });
    createCredentials({ config: loadedConfig, host: 'localhost', token });
    readProxyServers();
    config = loadedConfig;
    return createOkResult('It is valid.');
  };
  const configFindings = await runCheck(
    'config',
    checkConfig,
    () => 'Correct it and run this again: the other checks need it.',
  );
  if (!config) return configFindings;

  const otherFindings = await Promise.all([
    checkRedis(config),
    ...checkAgents(config),
    ...checkModels(config),
    checkTranscription(config),
    checkChannels(config),
    runCheck('traces', checkTracing, () => 'Apply that fix. Until then steerq does not start.'),
    url
      ? runCheck(
          'service',
          () => checkService(url),
          () => 'Check --url.',
        )
      : [],
  ]);
  return [...configFindings, ...describeProxies(), ...otherFindings.flat(), ...checkRisks(config, token !== undefined)];
}

function describeProxies(): Finding[] {
  return readProxyServers().map(({ variable, url }) => ({
    check: 'proxy',
    ...createOkResult(`${variable} is ${url.origin}.`),
  }));
}

async function checkTracing(): Promise<CheckResult[]> {
  return (await loadTracingSdk()) ? [createOkResult('OpenTelemetry loads. The collector was not contacted.')] : [];
}

function formatFinding({ check, status, detail, fix }: Finding): string {
  const line = `${status.padEnd(5)} ${sanitizeLine(check)}: ${sanitizeText(detail, MARGIN)}`;
  return fix ? `${line}\n${MARGIN}Fix: ${sanitizeText(fix, MARGIN)}` : line;
}
