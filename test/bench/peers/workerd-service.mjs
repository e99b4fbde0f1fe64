// A Durable Object per session, which syncs the message and each step to its SQLite storage. It runs in workerd.
import { DurableObject } from 'cloudflare:workers';
import { runAgent } from './agent.mjs';

export class Chat extends DurableObject {
  #history;
  #queue = Promise.resolve();

  constructor(context, env) {
    super(context, env);
    context.storage.sql.exec('CREATE TABLE IF NOT EXISTS history (entry TEXT)');
    this.#history = Array.from(context.storage.sql.exec('SELECT entry FROM history'), ({ entry }) => JSON.parse(entry));
  }

  answerMessage(text) {
    const sendRequest = (url, init) => this.env.MODEL.fetch(url, init);
    this.#queue = this.#queue.then(() => {
      // workerd holds back the model request until this write is on disk.
      this.#storeEntry({ role: 'user', content: text });
      return runAgent(this.#history, text, sendRequest, async (step) => {
        const entry = await step();
        this.#storeEntry(entry);
        await this.ctx.storage.sync();
        return entry;
      });
    });
    return this.#queue;
  }

  #storeEntry(entry) {
    this.ctx.storage.sql.exec('INSERT INTO history VALUES (?)', JSON.stringify(entry));
  }
}

export default {
  async fetch(request, { CHATS }) {
    if (request.method === 'GET') return Response.json({});
    const { text } = await request.json();
    return Response.json({ reply: await CHATS.getByName(new URL(request.url).pathname).answerMessage(text) });
  },
};
