import type { Dispatcher } from 'undici';
import type { AssistantMessage } from '#libs/session';
import { RunFailedError } from '../../runtime.js';
import { createEventParser, createUnreadableResponseError } from '../response-limits.js';
import type { ConnectionPool } from '../connection-pool.js';
import {
  createConnectionError,
  MAX_ERROR_BODY_CHARS,
  createNotEventStreamError,
  createStatusError,
} from '../http-errors.js';
import type { ModelRequest } from '../model.js';
import { reportExhaustedQuota, type ResponseHeaders } from '../rate-limit-headers.js';
import type { MessageAccumulator } from './message-accumulator.js';

interface ResponseCallbacks {
  onErrorBody(body: string): void;
  resolve(message: AssistantMessage): void;
  reject(error: unknown): void;
}

/** One request and its streamed response. undici turns an error thrown by a callback into onResponseError. */
export class CompletionStreamHandler implements Dispatcher.DispatchHandler {
  private readonly client: Dispatcher;
  private readonly decoder = new TextDecoder();
  private readonly parser = createEventParser((data) => this.onEvent(data));
  private status = 0;
  private errorResponse?: { body: string; headers: ResponseHeaders };
  /** Set by a JSON or HTML content type. An event clears it, because some servers mislabel their streams. */
  private hasWrongContentType = false;
  private hasDoneEvent = false;
  private isSettled = false;

  constructor(
    private readonly pool: ConnectionPool,
    private readonly request: ModelRequest,
    private readonly accumulator: MessageAccumulator,
    private readonly callbacks: ResponseCallbacks,
  ) {
    this.client = pool.acquireClient();
  }

  sendRequest(options: Dispatcher.DispatchOptions): void {
    this.request.signal.addEventListener('abort', this.onAbort);
    this.client.dispatch(options, this);
  }

  /** undici recognises this form of handler by this method. */
  onRequestStart(): void {}

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    this.status = status;
    reportExhaustedQuota(headers, this.request);
    this.hasWrongContentType = /json|html/.test(String(headers['content-type']));
    if (status >= 300) this.errorResponse = { body: '', headers };
  }

  onResponseData(_: unknown, bytes: Buffer): void {
    if (this.isSettled) throw new Error('Received response data after the request was settled.');
    const text = this.decoder.decode(bytes, { stream: true });
    if (!this.errorResponse) return this.parser.feed(text);
    this.errorResponse.body += text;
    if (this.errorResponse.body.length > MAX_ERROR_BODY_CHARS)
      throw new Error(`The error body exceeds ${MAX_ERROR_BODY_CHARS} characters.`);
  }

  onResponseEnd(): void {
    this.pool.releaseClient(this.client);
    this.settleRequest();
  }

  onResponseError(_: unknown, error: Error): void {
    this.pool.discardClient(this.client);
    this.settleRequest(error);
  }

  private readonly onAbort = (): void => {
    this.pool.discardClient(this.client);
    this.settleRequest();
  };

  private onEvent(data: string): void {
    this.hasWrongContentType = false;
    if (this.isSettled || !data) return;
    this.hasDoneEvent = data.startsWith('[DONE]');
    if (this.hasDoneEvent) return this.settleRequest();
    let text: string;
    try {
      text = this.accumulator.addChunk(data);
    } catch (error) {
      throw error instanceof RunFailedError ? error : createUnreadableResponseError();
    }
    if (text) this.request.onText(text);
  }

  private settleRequest(error?: Error): void {
    if (this.isSettled) return;
    this.isSettled = true;
    this.request.signal.removeEventListener('abort', this.onAbort);
    try {
      this.callbacks.resolve(this.getResultOrThrow(error));
    } catch (failure) {
      this.callbacks.reject(failure);
    }
  }

  private getResultOrThrow(error?: Error): AssistantMessage {
    this.request.signal.throwIfAborted();
    if (this.errorResponse) {
      this.callbacks.onErrorBody(this.errorResponse.body);
      throw createStatusError(this.status, this.errorResponse.body, this.errorResponse.headers);
    }
    if (error instanceof RunFailedError) throw error;
    // A connection error after the finish reason loses no content.
    if (error && !this.accumulator.isFinished) throw createConnectionError(error);
    if (this.hasWrongContentType) throw createNotEventStreamError(this.status);
    return this.accumulator.buildMessage(this.hasDoneEvent);
  }
}
