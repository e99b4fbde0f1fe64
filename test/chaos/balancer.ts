import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { request } from 'undici';
import type { Cluster } from '../support/index.ts';
import { CounterMap } from './records.ts';

const FIRST_TIMEOUT_MS = 1000;
const FAILURE_COOLDOWN_MS = 3000;
const RETRY_MS = 100;

/** A round-robin API client. It retries until a replica responds, and skips replicas that failed recently. */
export class LoadBalancedClient {
  readonly retries = new CounterMap();
  /** Responses whose status was not in `expectedStatuses`. */
  readonly unexpectedResponses: string[] = [];
  readonly #cluster: Cluster;
  readonly #failedAt = new Map<string, number>();
  #requestCount = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async sendRequest<Body>(method: string, path: string, expectedStatuses: number[], payload?: unknown) {
    const headers = payload === undefined ? {} : { 'content-type': 'application/json' };
    for (let attempt = 1; ; attempt++) {
      const url = this.#selectNextUrl();
      try {
        const signal = AbortSignal.timeout(FIRST_TIMEOUT_MS * attempt);
        const response = await request(url + path, { method, headers, body: JSON.stringify(payload), signal });
        const status = response.statusCode;
        const body = JSON.parse((await response.body.text()) || 'null') as Body;
        if (status !== 503) {
          if (!expectedStatuses.includes(status))
            this.unexpectedResponses.push(`${method} ${path}: ${status} ${JSON.stringify(body)}`);
          return { status, body };
        }
        this.retries.increment('503');
      } catch (error) {
        this.retries.increment((error as Error).name === 'TimeoutError' ? 'timed out' : 'disconnected');
      }
      this.#failedAt.set(url, Date.now());
      await sleep(RETRY_MS);
    }
  }

  /** Reads the SSE stream at `path`, reconnecting to the next replica, until `signal` aborts. */
  async followStream(path: string, signal: AbortSignal, onEvent: (event: unknown) => void): Promise<void> {
    const headers = { accept: 'text/event-stream', 'last-event-id': '0' };
    while (!signal.aborted) {
      const parser = createParser({
        onEvent({ id, data }) {
          if (!id) return;
          headers['last-event-id'] = id;
          onEvent(JSON.parse(data));
        },
      });
      try {
        const { body } = await fetch(this.#selectNextUrl() + path, { headers, signal });
        for await (const text of body!.pipeThrough(new TextDecoderStream())) parser.feed(text);
      } catch {
        if (!signal.aborted) this.retries.increment('stream broken');
      }
      await sleep(RETRY_MS);
    }
  }

  #selectNextUrl(): string {
    const allUrls = this.#cluster.apis.map(({ url }) => url);
    const healthyUrls = allUrls.filter((url) => Date.now() - (this.#failedAt.get(url) ?? 0) > FAILURE_COOLDOWN_MS);
    const urls = healthyUrls.length > 0 ? healthyUrls : allUrls;
    return urls[this.#requestCount++ % urls.length]!;
  }
}
