import { Webhook } from 'standardwebhooks';
import { request } from 'undici';
import { getProxyDispatcher } from '#libs/common';
import { parseRetryAfter } from '#libs/common/backoff';
import { formatOutletName, type WebhookConfig } from '#libs/config';
import type { DeliveryPayload, Outlet, PartSender } from '../../delivery/outlet.js';
import { DeliveryError } from '../../errors.js';
import { REQUEST_TIMEOUT_MS } from '../platform.js';
import { createNetworkError } from '../request-errors.js';

const HTTP_GONE = 410;

/** Posts each delivery according to the Standard Webhooks specification. */
export class WebhookOutlet implements Outlet {
  readonly name: string;
  private readonly signer: Webhook;

  constructor(private readonly config: WebhookConfig) {
    this.name = formatOutletName('webhook', config);
    this.signer = new Webhook(Buffer.from(config.secret.replace(/^whsec_/, ''), 'base64'), { format: 'raw' });
  }

  createPartSenders({
    id,
    kind,
    at,
    session,
    tenant,
    seq,
    route,
    text,
    attachments,
    messageIds,
    status,
    code,
    request: approval,
    cannotApprove,
  }: DeliveryPayload): PartSender[] {
    const data = {
      session,
      tenant,
      seq,
      route,
      text,
      attachments,
      messageIds,
      status,
      code,
      request: approval,
      cannotApprove,
    };
    return [() => this.postEvent(id, JSON.stringify({ type: kind, timestamp: new Date(at).toISOString(), data }))];
  }

  private async postEvent(id: string, body: string): Promise<void> {
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': this.signer.sign(id, now, body),
    };
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const dispatcher = getProxyDispatcher();
    const response = await request(this.config.url, { method: 'POST', headers, body, signal, dispatcher }).catch(
      (error: unknown) => {
        throw createNetworkError(error);
      },
    );
    response.body.dump().catch(() => {});

    const { statusCode: status } = response;
    if (status >= 200 && status < 300) return;
    const retryAfterMs = parseRetryAfter(response.headers['retry-after']?.toString());
    throw new DeliveryError(`The endpoint returned HTTP ${status}.`, {
      isPermanent: status === HTTP_GONE,
      retryAfterMs,
    });
  }
}
