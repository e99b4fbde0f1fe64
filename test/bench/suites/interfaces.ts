// Each mode and each way of reading, at a usual size and at ten times that.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { Client } from 'steerq/client';
import { SteerqProcess } from '../../support/index.ts';
import type { Bench } from '../bench.ts';
import {
  postAndWait,
  requestJson,
  executeStandardRun,
  getEvents,
  postMessage,
  REPLY,
  openEventStream,
} from '../http.ts';
import { runClosedLoop, getMedian, createRange, measureDurationMs } from '../measure.ts';

const MODES = ['steer', 'followup', 'collect', 'interrupt'];
const EVENTS_PER_RUN = 10;

export default async function runInterfacesSuite(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const { url } = await bench.startSteerq({ redis, model, config: { messages: { queue: { debounceMs: 0 } } } });
  const client = new Client({ url });
  const measureLatency = async (metric: string, sampleCount: number, operation: (index: number) => Promise<unknown>) =>
    bench.reportMetric(
      metric,
      (await runClosedLoop(1, bench.scaleCount(sampleCount), (_, index) => operation(index))).p50,
      'ms',
    );
  await runClosedLoop(32, bench.scaleCount(30), (clientIndex) => executeStandardRun(url, `warm-${clientIndex}`));

  for (const mode of MODES) {
    for (const count of [10, 100]) {
      await measureLatency(`${mode}: a burst of ${count} messages, until all are final`, 20, (index) => {
        const sendMessage = () =>
          requestJson(`${url}/v1/sessions/${mode}-${count}-${index}/messages?wait=true`, { text: 'more', mode });
        return Promise.all(
          createRange(count).map(async () => assert.match((await sendMessage()).status, /answered|superseded/)),
        );
      });
    }
  }
  for (const chars of [200, 20_000, 200_000]) {
    const text = 'größer 大きい 🙂 "x"\n'.repeat(chars).slice(0, chars).toWellFormed();
    await measureLatency(`a run on a message of ${chars} characters`, 50, (index) =>
      executeStandardRun(url, `text-${chars}-${index}`, { text }),
    );
  }
  for (const size of [100_000, 9_000_000]) {
    const attachments = [{ mediaType: 'image/png', data: randomBytes(size).toString('base64') }];
    const label = `an image of ${size} bytes`;
    await measureLatency(`${label}: its message's run`, 7, (index) =>
      executeStandardRun(url, `image-${size}-${index}`, { text: 'look it up', attachments }),
    );
    await measureLatency(`${label}: the next run`, 7, (index) => executeStandardRun(url, `image-${size}-${index}`));
  }

  for (const runs of [bench.scaleCount(100), bench.scaleCount(1000)]) {
    const key = `log-${runs}`;
    await runClosedLoop(1, runs, () => postAndWait(url, key, { text: 'look it up' }));
    const { seq } = await requestJson(`${url}/v1/sessions/${key}`);
    const label = `a log of ${runs} runs`;
    await measureLatency(`${label}: the session`, 100, () => requestJson(`${url}/v1/sessions/${key}`));
    await measureLatency(`${label}: the last run's events`, 100, () => getEvents(url, key, seq - EVENTS_PER_RUN));
    await measureLatency(`${label}: all events, in pages`, 10, async () => {
      for (let after = 0; after < seq;) after = (await getEvents(url, key, after)).at(-1).seq;
    });
    await measureLatency(`${label}: all events, over SSE`, 10, async () => {
      await (
        await openEventStream(url, key, (_, data) => JSON.parse(data).seq === seq)
      ).done;
    });
    await measureLatency(`${label}: steerq inspect`, 3, async () => {
      assert.equal((await new SteerqProcess(['inspect', key, '--url', url]).waitForExit()).code, 0);
    });
    await measureLatency(`${label}: one more run`, 20, () => executeStandardRun(url, key));
    const session = client.session(key);
    let { id } = await session.ask('look it up');
    await measureLatency(`${label}: regenerating the last reply`, 20, async () => {
      ({ id } = await session.rewind(id));
      assert.equal((await session.wait(id)).reply.text, REPLY);
    });
  }

  for (const readers of [1, 10, 100]) {
    const durations = [];
    for (const index of createRange(bench.scaleCount(30))) {
      const key = `live-${readers}-${index}`;
      const streams = await Promise.all(
        createRange(readers).map(() => openEventStream(url, key, (type) => type === 'run.ended')),
      );
      durations.push(
        await measureDurationMs(() =>
          Promise.all([postMessage(url, key, { text: 'look it up' }), ...streams.map(({ done }) => done)]),
        ),
      );
    }
    bench.reportMetric(`a run, until ${readers} SSE readers have its end`, getMedian(durations), 'ms');
  }

  await measureLatency('a run through steerq/client', 200, async (index) => {
    assert.equal((await client.session(`client-${index}`).ask('look it up')).reply.text, REPLY);
  });
}
