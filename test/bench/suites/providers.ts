// The standard run on each provider, and with its tool on an MCP server. The model is aimock, whose own time is part of
// each p50 but of no CPU figure.
import { findStablePort } from '../../support/index.ts';
import { PROVIDERS } from '../../support/aimock-server.ts';
import { resolvePath, type Bench } from '../bench.ts';
import { executeStandardRun } from '../http.ts';
import { runClosedLoop, getCpuMs } from '../measure.ts';

const REFERENCE_SERVER = resolvePath('../../node_modules/@modelcontextprotocol/server-everything/dist/index.js');
const CONCURRENCY = 32;

export default async function runProvidersSuite(bench: Bench): Promise<void> {
  const mock = await bench.startServer('aimock-model.ts');
  const createModelConfig = (provider: string) => ({
    provider,
    name: 'bench',
    baseUrl: `${mock.url}/${provider === 'google' ? 'v1beta' : 'v1'}`,
  });

  async function measureConfig(name: string, config: object, opensConnections = false): Promise<void> {
    // Each run is a new session. Where that opens a connection, fewer runs are enough.
    const scaleRuns = (runCount: number): number => bench.scaleCount(opensConnections ? runCount / 10 : runCount);
    const steerq = await bench.startSteerq({ redis: await bench.startRedis(), config });
    const generateLoad = (label: string, concurrency: number, runsPerClient: number) =>
      runClosedLoop(concurrency, scaleRuns(runsPerClient), (clientIndex, index) =>
        executeStandardRun(steerq.url, `${label}-${clientIndex}-${index}`),
      );
    await generateLoad('warm', CONCURRENCY, 20);
    bench.reportMetric(`${name}: one-session p50`, (await generateLoad('solo', 1, 100)).p50, 'ms');
    const cpuBefore = getCpuMs([steerq.pid]);
    await generateLoad('crowd', CONCURRENCY, 30);
    bench.reportMetric(
      `${name}: Node CPU per run`,
      (getCpuMs([steerq.pid]) - cpuBefore) / (CONCURRENCY * scaleRuns(30)),
      'ms',
    );
    await steerq.terminate();
  }

  for (const provider of PROVIDERS) await measureConfig(provider, { model: createModelConfig(provider) });

  const port = String(await findStablePort());
  const args = [
    '--import',
    resolvePath('../../libs/agent/src/tools/mcp/testing/on-loopback.mjs'),
    REFERENCE_SERVER,
    'streamableHttp',
  ];
  await bench.startProcess(process.execPath, args, { PORT: port }).waitForOutput(/listening on port/);
  const servers = {
    stdio: { command: process.execPath, args: [REFERENCE_SERVER] },
    HTTP: { url: `http://127.0.0.1:${port}/mcp` },
  };
  for (const [transport, server] of Object.entries(servers)) {
    for (const shared of [true, false]) {
      const tools = { mcp: { reference: { ...server, only: ['echo'], shared } } };
      const name = `an MCP tool over ${transport}, ${shared ? 'shared' : "a session's first call"}`;
      await measureConfig(name, { model: createModelConfig('openai-compatible'), tools }, !shared);
    }
  }
}
