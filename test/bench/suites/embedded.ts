// SteerqService in this process, against `serve` through steerq/client. Each has a Redis of its own.
import assert from 'node:assert/strict';
import { NestFactory } from '@nestjs/core';
import { Client, type Session } from 'steerq/client';
import { SteerqModule, SteerqService } from 'steerq/nest';
import { createLongLog } from '../../support/long-log.ts';
import { resolvePath, type Bench } from '../bench.ts';
import { REPLY } from '../http.ts';
import { createRange, getMedian, runClosedLoop } from '../measure.ts';

const ROUND_COUNT = 5;
const EVENTS_PER_RUN = 10;

const executeRun = async (session: Session) => assert.equal((await session.ask('look it up')).reply?.text, REPLY);

async function followRun(session: Session): Promise<void> {
  const { seq } = await session.send('look it up');
  for await (const { type } of session.follow({ after: seq })) if (type === 'run.ended') return;
}

async function startEmbedded(bench: Bench, model: string): Promise<Client> {
  const config = { model: { baseUrl: `${model}/v1`, name: 'bench' }, tools: { module: resolvePath('tools.mjs') } };
  const steerqModule = SteerqModule.forRoot({ redisUrl: (await bench.startRedis()).url, config });
  const app = await NestFactory.createApplicationContext(steerqModule, { logger: ['error'] });
  bench.onStop(() => app.close());
  return app.get(SteerqService);
}

export default async function runEmbeddedSuite(bench: Bench): Promise<void> {
  const model = await bench.startModel();
  const { url } = await bench.startSteerq({ redis: await bench.startRedis(), model });
  const clients = [new Client({ url }), await startEmbedded(bench, model)];
  const sampleCount = bench.scaleCount(40);

  /** The two alternate, so that a change in the machine's load affects both. */
  async function compareClients(metric: string, measureMs: (client: Client, round: number) => Promise<number>) {
    const samples = clients.map((): number[] => []);
    for (const round of createRange(ROUND_COUNT))
      for (const [index, client] of clients.entries()) samples[index].push(await measureMs(client, round));
    const [serveMs, embeddedMs] = samples.map(getMedian);
    bench.reportMetric(`${metric}: serve`, serveMs, 'ms');
    bench.reportMetric(`${metric}: embedded`, embeddedMs, 'ms', { atMost: serveMs });
  }

  for (const client of clients)
    await runClosedLoop(32, sampleCount, (clientIndex) => executeRun(client.session(`warm-${clientIndex}`)));

  const operations = {
    'the session': async (session: Session) => assert.ok(await session.info()),
    'a page of history': async (session: Session) => assert.ok((await session.messages()).messages.length > 0),
    'a run': executeRun,
    'a streamed run': followRun,
  };
  for (const runCount of [1, bench.scaleCount(1000)]) {
    const log = createLongLog(runCount);
    for (const [name, operation] of Object.entries(operations)) {
      await compareClients(`${runCount * EVENTS_PER_RUN} events, ${name}`, async (client, round) => {
        const session = client.session(`${runCount}-${name.replaceAll(' ', '-')}-${round}`);
        await session.import(log);
        return (await runClosedLoop(1, sampleCount, () => operation(session))).p50;
      });
    }
  }

  await compareClients('32 sessions at once, time per run', async (client, round) => {
    const sendRequest = (clientIndex: number) => executeRun(client.session(`load-${round}-${clientIndex}`));
    return 1000 / (await runClosedLoop(32, sampleCount, sendRequest)).perSecond;
  });
}
