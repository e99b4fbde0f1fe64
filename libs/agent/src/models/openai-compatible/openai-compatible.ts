import type { EndpointConfig } from '#libs/config';
import { getAuthorizationHeader } from '../authorization.js';
import { ConnectionPool } from '../connection-pool.js';
import { getModelId, type Model } from '../model.js';
import { RequestSender } from '../request-sender.js';
import { MessageAccumulator } from './message-accumulator.js';
import { CompletionStreamHandler } from './completion-stream-handler.js';
import { createRequestSerializer } from './request-body.js';
import { REQUEST_FORM_PATTERNS, type RequestForms } from './request-forms.js';

/** A model behind a streamed `POST {baseUrl}/chat/completions`. */
export function createOpenAiCompatibleModel(config: EndpointConfig): Model {
  const url = new URL(config.baseUrl);
  const path = `${url.pathname.replace(/\/+$/, '').replace(/\/chat\/completions$/, '')}/chat/completions${url.search}`;
  const headers = {
    'content-type': 'application/json',
    accept: 'text/event-stream',
    'user-agent': 'steerq',
    authorization: getAuthorizationHeader(url, config.apiKey),
    ...config.headers,
  };
  const pool = new ConnectionPool(url.origin, config.idleTimeoutMs);
  const modelId = getModelId(config);
  const sender = new RequestSender(config, REQUEST_FORM_PATTERNS);
  const serializers = new WeakMap<RequestForms, ReturnType<typeof createRequestSerializer>>();

  return {
    generateMessage: (request) =>
      sender.sendRequest(
        (forms, onErrorBody) =>
          new Promise((resolve, reject) => {
            request.signal.throwIfAborted();
            const serializeRequest = serializers.getOrInsertComputed(forms, () =>
              createRequestSerializer(config, forms),
            );
            const body = serializeRequest(request);
            const handler = new CompletionStreamHandler(pool, request, new MessageAccumulator(modelId), {
              resolve,
              reject,
              onErrorBody,
            });
            handler.sendRequest({ method: 'POST', path, headers, body });
          }),
      ),
    close: () => pool.close(),
  };
}
