import { Client, type NewMessage } from '#libs/client';
import { Cluster, replyWithEcho, waitUntil, type ClusterOptions, type ModelRequest } from './index.ts';
import { FakeWebhookEndpoint } from './platforms/fake-webhook-endpoint.ts';

export const OPERATOR_TOKEN = 'operator-token-for-tests';

/** A deployment with a webhook, in which a message's text selects what happens to its session. */
export class TriageCluster {
  cluster!: Cluster;
  client!: Client;
  readonly endpoint = new FakeWebhookEndpoint();
  /** The model fails retries and the texts `fail` and `outage` while this is set. */
  isModelFailing = true;
  /** The model requests for the text `hold`. */
  readonly heldRequests: ModelRequest[] = [];

  async start({ config, ...options }: ClusterOptions = {}): Promise<this> {
    await this.endpoint.start();
    this.cluster = await new Cluster({
      ...options,
      env: { STEERQ_TOKEN: OPERATOR_TOKEN },
      config: { tools: { approval: ['work'] }, channels: { webhook: this.endpoint.config }, ...config },
    }).start();
    this.cluster.model.handler = (request) => this.#answerRequest(request);
    this.cluster.tools.handler = (run) => run.returnResult('done');
    this.client = this.createClient(OPERATOR_TOKEN);
    return this;
  }

  async stop(): Promise<void> {
    await this.cluster.stop();
    this.endpoint.stop();
  }

  createClient(token: string, fetch?: typeof globalThis.fetch): Client {
    return new Client({ url: this.cluster.apis[0]!.url, token, fetch });
  }

  /** Resolves to the `seq` of a delivery that the webhook has refused permanently. */
  async giveUpDelivery(key: string, fields: Partial<NewMessage> = {}): Promise<number> {
    const session = this.cluster.createSession(key);
    const failureCount = (await session.getEventsByType('delivery.failed')).length;
    this.endpoint.injectedResponses.set(key, [{ status: 410 }]);
    await this.client.session(key).ask({ text: 'Hello', route: { channel: 'webhook', chat: key }, ...fields });
    return (await session.waitForEvent('delivery.failed', failureCount + 1)).deliverySeq;
  }

  /** Resolves once `callCount` calls wait for approval. */
  async requestApprovals(key: string, fields: Partial<NewMessage> = {}, callCount = 1): Promise<void> {
    const session = this.client.session(key);
    await session.send({ text: `refund ${callCount}`, ...fields });
    await waitUntil(async () => (await session.info())?.approvals?.length === callCount);
  }

  #answerRequest(request: ModelRequest): void {
    const [command, callCount] = (request.newTexts.at(-1) ?? '').split(' ');
    // A retry's prompt is in brackets.
    if (/^(fail|\[)/.test(command!) && this.isModelFailing) request.sendError(404, {}, 'The model does not exist.');
    else if (command === 'outage' && this.isModelFailing) request.sendError(503);
    else if (command === 'hold') this.heldRequests.push(request);
    else if (command !== 'refund') replyWithEcho(request);
    else
      request.callTools(
        ...Array.from({ length: Number(callCount) }, (_, index) => ({
          name: 'work',
          args: { q: `order ${1001 + index}` },
        })),
      );
  }
}
