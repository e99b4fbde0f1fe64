import { createHmac } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Route } from '#libs/session';
import { listenOnLoopback, waitUntil } from '../index.ts';

const SIGNING_KEY = Buffer.from('an example key for signing webhooks');

export interface ReceivedWebhook {
  id: string;
  at: number;
  status: number;
  body: { type: string; timestamp: string; data: { session: string; seq: number; text: string; route: Route } };
}

/** A receiver of outbound webhooks. It checks signatures by the specification, without steerq's library. */
export class FakeWebhookEndpoint {
  url = '';
  readonly violations: string[] = [];
  /** Every request, accepted or not. */
  readonly requests: ReceivedWebhook[] = [];
  /** By session: the responses to send before the next 200. */
  readonly injectedResponses = new Map<string, { status: number; headers?: Record<string, string> }[]>();
  onRequest?: (webhook: ReceivedWebhook) => void;

  readonly #server = createServer({ keepAliveTimeout: 600_000, noDelay: true }, (request, response) => {
    const { 'webhook-id': id, 'webhook-timestamp': sentAt, 'webhook-signature': signature } = request.headers;
    void text(request).then((json) => {
      const digest = createHmac('sha256', SIGNING_KEY).update([id, sentAt, json].join('.')).digest('base64');
      if (signature !== `v1,${digest}` || Math.abs(Date.now() / 1000 - Number(sentAt)) > 300)
        this.violations.push('bad signature');

      const body = JSON.parse(json) as ReceivedWebhook['body'];
      const { status, headers } = this.injectedResponses.get(body.data.session)?.shift() ?? { status: 200 };
      this.requests.push({ id: String(id), at: Date.now(), status, body });
      this.onRequest?.(this.requests.at(-1)!);
      response.writeHead(status, headers).end();
    });
  });

  get config() {
    return { url: this.url, secret: `whsec_${SIGNING_KEY.toString('base64')}` };
  }

  async start(): Promise<this> {
    this.url = `http://127.0.0.1:${await listenOnLoopback(this.#server)}/replies`;
    return this;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  /** Returns a session's requests once there are at least `count`. */
  async waitForRequests(session: string, count: number): Promise<ReceivedWebhook[]> {
    const getRequests = () => this.requests.filter(({ body }) => body.data.session === session);
    await waitUntil(() => getRequests().length >= count, { description: `${count} webhooks for ${session}` });
    return getRequests();
  }
}
