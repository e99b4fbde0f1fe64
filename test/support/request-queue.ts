import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { listenOnLoopback } from './listen.ts';
import { waitUntil } from './wait-until.ts';

/** Holds one session's model requests or tool calls until the test takes them. */
export class RequestQueue<Item> {
  /** Every item so far, taken or not. */
  readonly all: Item[] = [];
  #takenCount = 0;
  #handler: ((item: Item) => void) | undefined;
  readonly #description: string;

  constructor(description: string) {
    this.#description = description;
  }

  takeNext(): Promise<Item> {
    const index = this.#takenCount++;
    return waitUntil(() => this.all[index], { description: `${this.#description} number ${index + 1}` });
  }

  /** Hands every item not yet taken, now and later, to `handler`. */
  setHandler(handler: (item: Item) => void): void {
    this.#handler = handler;
    while (this.#takenCount < this.all.length) handler(this.all[this.#takenCount++]!);
  }

  addItem(item: Item): void {
    this.all.push(item);
    if (this.#handler) this.setHandler(this.#handler);
  }
}

/** A request whose answer the test holds back. */
export class PendingRequest {
  readonly at = Date.now();
  /** Its connection closed before it was answered. */
  isAborted = false;
  protected readonly response: ServerResponse;

  constructor(response: ServerResponse) {
    this.response = response;
    response.on('close', () => (this.isAborted = !response.writableEnded));
  }
}

/** A loopback server that sorts JSON posts into a gate for each session. */
export abstract class RequestQueueServer<Body, Item> {
  url = '';
  /** When set, it answers for every session, and nothing is held or kept. For load. */
  handler: ((item: Item) => void) | undefined;
  protected abstract readonly itemName: string;
  readonly #queues = new Map<string, RequestQueue<Item>>();
  readonly #server = createServer({ keepAliveTimeout: 600_000, noDelay: true }, (request, response) => {
    json(request).then(
      (body) => this.handleRequest(body as Body, request, response),
      // 426 sends a client that tried a WebSocket back to plain HTTP.
      () => response.writeHead(request.headers.upgrade ? 426 : 400).end(),
    );
  });

  async start(): Promise<this> {
    this.url = `http://127.0.0.1:${await listenOnLoopback(this.#server)}`;
    return this;
  }

  getQueue(sessionKey: string): RequestQueue<Item> {
    if (!this.#queues.has(sessionKey))
      this.#queues.set(sessionKey, new RequestQueue(`${sessionKey}'s ${this.itemName}`));
    return this.#queues.get(sessionKey)!;
  }

  async stop(): Promise<void> {
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  protected abstract handleRequest(body: Body, request: IncomingMessage, response: ServerResponse): void;

  protected enqueueItem(sessionKey: string, item: Item): void {
    if (this.handler) this.handler(item);
    else this.getQueue(sessionKey).addItem(item);
  }
}
