// SteerqTransport against the plain client, and history pages, on a short and a long session.
import assert from 'node:assert/strict';
import { SteerqTransport } from '#libs/ai-sdk';
import { Client, type Session } from '#libs/client';
import { createLongLog } from '../../support/long-log.ts';
import { createChat, describeMessages } from '../../support/ui-chat.ts';
import type { Bench } from '../bench.ts';
import { createRange, getMedian, getMonotonicMs, measureDurationMs } from '../measure.ts';

const PAGE_SIZE = 50;
const EVENTS_PER_RUN = 10;
/** The mock model replies with one word at once, and with the next a second later. */
const SLOW_PROMPT = '[slow 600]';

interface AnswerTimes {
  'first chunk': number;
  'whole answer': number;
}

async function timeClientAnswer(session: Session): Promise<AnswerTimes> {
  const startedAt = getMonotonicMs();
  const { seq } = await session.send('hello');
  let firstChunkAt: number | undefined;
  for await (const item of session.follow({ after: seq })) {
    if (item.type === 'delta' || (item.type === 'assistant.message' && item.text)) firstChunkAt ??= getMonotonicMs();
    if (item.type !== 'run.ended') continue;
    assert.equal(item.outcome, 'completed');
    break;
  }
  return { 'first chunk': firstChunkAt! - startedAt, 'whole answer': getMonotonicMs() - startedAt };
}

async function timeTransportAnswer(transport: SteerqTransport, key: string): Promise<AnswerTimes> {
  const chat = createChat(key, transport, (await transport.loadMessages(key)).messages);
  let firstChunkAt: number | undefined;
  chat['~registerMessagesCallback'](() => {
    const { role, parts } = chat.lastMessage!;
    if (role === 'assistant' && parts.some((part) => part.type === 'text' && part.text))
      firstChunkAt ??= getMonotonicMs();
  });
  const startedAt = getMonotonicMs();
  await chat.sendMessage({ text: 'hello' });
  const times = { 'first chunk': firstChunkAt! - startedAt, 'whole answer': getMonotonicMs() - startedAt };
  assert.match(describeMessages([chat.lastMessage!])[0]!, /word19$/);
  return times;
}

/** From a page load until the text so far. */
async function resumeWithClient(session: Session): Promise<void> {
  const { seq } = await session.messages();
  for await (const item of session.follow({ after: seq }))
    if (item.type === 'delta') return assert.equal(item.offset, 0);
}

async function resumeWithTransport(url: string, key: string): Promise<void> {
  const transport = new SteerqTransport({ url });
  const chat = createChat(key, transport, (await transport.loadMessages(key)).messages);
  await new Promise<void>((resolve, reject) => {
    chat['~registerMessagesCallback'](() => /: word/.test(describeMessages([chat.lastMessage!])[0]!) && resolve());
    void chat.resumeStream().then(() => reject(chat.error ?? new Error('The stream ended without text.')));
  });
  transport.close();
}

export default async function runWebChatSuite(bench: Bench): Promise<void> {
  const [redis, model] = await Promise.all([bench.startRedis(), bench.startModel()]);
  const { url } = await bench.startSteerq({ redis, model });
  const sampleCount = bench.scaleCount(50);
  const collectSamples = <Sample>(takeSample: () => Promise<Sample>): Promise<Sample[]> =>
    Array.fromAsync(createRange(sampleCount), takeSample);
  const timeMedian = async (operation: () => Promise<unknown>): Promise<number> =>
    getMedian(await collectSamples(() => measureDurationMs(operation)));
  const shortPageTimes = new Map<string, number>();

  for (const runCount of [PAGE_SIZE, bench.scaleCount(10_000)]) {
    const session = new Client({ url }).session(`runs-${runCount}`);
    const transport = new SteerqTransport({ url });
    const report = (metric: string, ms: number): void => bench.reportMetric(`${runCount} runs: ${metric}`, ms, 'ms');
    await session.import(createLongLog(runCount));

    const oldestBefore = (PAGE_SIZE / 2) * EVENTS_PER_RUN + 1;
    for (const [name, before] of [
      ['newest page', undefined],
      ['oldest page', oldestBefore],
    ] as const) {
      const checkPage = ({ messages }: { messages: unknown[] }): void => assert.equal(messages.length, PAGE_SIZE);
      const readPage = () => session.messages({ before }).then(checkPage);
      // Without a warm-up, the short session, which comes first, would seem the slower one.
      await Array.fromAsync(createRange(10 * sampleCount), readPage);
      const ms = await timeMedian(readPage);
      report(`${name}, client`, ms);
      report(
        `${name}, transport`,
        await timeMedian(() => transport.loadMessages(session.key, { before }).then(checkPage)),
      );
      const shortMs = shortPageTimes.getOrInsert(name, ms);
      if (runCount > PAGE_SIZE) bench.reportMetric(`${name}: long ÷ short`, ms / shortMs, '×', { atMost: 1.2 });
    }

    // The two alternate, because each answer lengthens the history that the model is sent.
    const samples = await collectSamples(async () => ({
      client: await timeClientAnswer(session),
      transport: await timeTransportAnswer(transport, session.key),
    }));
    for (const metric of ['first chunk', 'whole answer'] as const)
      for (const reader of ['client', 'transport'] as const)
        report(`${metric}, ${reader}`, getMedian(samples.map((sample) => sample[reader][metric])));

    await session.send(SLOW_PROMPT);
    await resumeWithClient(session);
    report('resume, client', await timeMedian(() => resumeWithClient(session)));
    report('resume, transport', await timeMedian(() => resumeWithTransport(url, session.key)));
    await session.stop();
  }
}
