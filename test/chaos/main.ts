// npm run chaos. Exit code: 0 if there is no violation, 1 if there is one, 2 if the run could not complete.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { getPlannedDurationMs, runChaos, type Plan } from './chaos.ts';
import { startDeployment } from './deployment.ts';
import { writeEvidence } from './evidence.ts';
import { FAULT_KINDS } from './faults.ts';
import { buildMutant, MUTATIONS, type Safeguard } from './mutant.ts';
import { SESSION_KINDS } from './records.ts';
import { formatSeconds } from './report.ts';

const DEFAULT_EVIDENCE_DIRECTORY = join(tmpdir(), `steerq-chaos-${process.pid}`);

const createIntegerParser = (minimum: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= minimum) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number of ${minimum} or more.`);
};

const { without, evidence, ...plan } = new Command('npm run chaos --')
  .description('Drives seeded traffic through real processes while they fail, then checks every guarantee.')
  .option('--messages <count>', 'messages to send', createIntegerParser(1), 100_000)
  .option('--faults <count>', 'faults to cause', createIntegerParser(0), 200)
  .option('--seed <number>', 'chooses the traffic and the faults', createIntegerParser(0), 1)
  .addOption(new Option('--kinds <kinds...>', 'cause only these faults, in turn').choices(FAULT_KINDS))
  .addOption(new Option('--sessions <kinds...>', 'start only these sessions, in turn').choices(SESSION_KINDS))
  .option('--evidence <directory>', 'where a failed run writes its logs', DEFAULT_EVIDENCE_DIRECTORY)
  .addOption(new Option('--without <safeguard>', 'run a copy of steerq that lacks it').choices(Object.keys(MUTATIONS)))
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<Plan & { without?: Safeguard; evidence: string }>();

const startedAt = Date.now();
const formatElapsedTime = () => formatSeconds(Date.now() - startedAt);
const timeoutMs = 4 * getPlannedDurationMs(plan) + 120_000;
const abortPromise = new Promise<never>((_, reject) => {
  setTimeout(() => reject(new Error(`The run did not end within ${formatSeconds(timeoutMs)}.`)), timeoutMs);
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error(`Stopped by ${signal}.`)));
  process.on('uncaughtException', reject);
});
abortPromise.catch(() => {});

const mutantDirectory = without && (await mkdtemp(join(tmpdir(), 'steerq-mutant-')));
const cleanup = new AsyncDisposableStack();
try {
  if (without) await buildMutant(mutantDirectory!, without);
  const deployment = await startDeployment(cleanup, mutantDirectory);
  console.log(`${plan.messages} messages, ${plan.faults} faults, seed ${plan.seed}${without ? `, no ${without}` : ''}`);
  const report = await Promise.race([
    runChaos(deployment, plan, (text) => console.log(`${formatElapsedTime()}: ${text}`)),
    abortPromise,
  ]);
  process.exitCode = report.violations.length > 0 ? 1 : 0;
  console.log(`${report.toString()}\n${process.exitCode ? 'FAILED' : 'PASSED'} in ${formatElapsedTime()}`);
  if (process.exitCode && !without) {
    await writeEvidence(evidence, report, deployment.cluster);
    console.log(`The logs of the failed sessions and of all processes are in ${evidence}`);
  }
} catch (error) {
  console.error(error);
  process.exitCode = 2;
}
await cleanup.disposeAsync();
if (mutantDirectory) await rm(mutantDirectory, { recursive: true });
process.exit();
