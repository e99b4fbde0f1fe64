// A minimal BullMQ implementation: a job per message, and a lock and a history list per session.
// It has no modes, keeps no order among waiting messages, and restarts a run after a crash.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Queue, QueueEvents, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { request } from 'undici';
import { runAgent } from './agent.mjs';

const createConnection = () => new Redis(process.env.REDIS, { maxRetriesPerRequest: null });
const redis = new Redis(process.env.REDIS, { enableAutoPipelining: true });

async function processJob({ id, data: { session, text } }) {
  const [locked, saved] = await Promise.all([
    redis.set(`busy:${session}`, id, 'EX', 60, 'NX'),
    redis.lrange(`chat:${session}`, 0, -1),
  ]);
  if (!locked) throw new Error('The session is busy.');
  const history = saved.map((entry) => JSON.parse(entry));
  let storedCount = history.length;
  const reply = await runAgent(history, text, request, async (step) => {
    const result = await step();
    const unsaved = [...history.slice(storedCount), result];
    storedCount = await redis.rpush(`chat:${session}`, ...unsaved.map((entry) => JSON.stringify(entry)));
    return result;
  });
  await redis.del(`busy:${session}`);
  return reply;
}

const queue = new Queue('chat', { connection: createConnection() }).setMaxListeners(0);
const events = new QueueEvents('chat', { connection: createConnection() });
await Promise.all(
  [events, new Worker('chat', processJob, { connection: createConnection(), concurrency: 200 })].map((part) =>
    part.waitUntilReady(),
  ),
);

async function handleRequest(incoming) {
  const data = { session: incoming.url.slice(1), ...(await json(incoming)) };
  const job = await queue.add('message', data, { removeOnComplete: 1000, attempts: 100, backoff: 10 });
  return JSON.stringify({ reply: await job.waitUntilFinished(events) });
}

const server = createServer({ keepAliveTimeout: 120_000 }, (incoming, response) => {
  void handleRequest(incoming).then((body) => response.end(body));
});
server.listen(0, '127.0.0.1', () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
