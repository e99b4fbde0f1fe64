import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { getBackoffDelay } from '#libs/common/backoff';
import { logger } from '#libs/common/logger';
import {
  ERROR_CODES,
  SERVER_REQUESTS,
  IGNORED_NOTIFICATIONS,
  type ServerRequestResult,
  type RequestId,
  type Requests,
  type ThreadMessage,
} from './protocol.js';

/** No request waits for a model, so a server that exceeds this timeout is hung. */
const REQUEST_TIMEOUT_MS = 60_000;
const OVERLOAD_BACKOFF = { initialDelayMs: 50, maxDelayMs: 3200 };
const MAX_OVERLOAD_RETRIES = 7;
const EXIT_GRACE_MS = 2000;
const STDERR_TAIL_CHARS = 2000;

/** The app-server has exited, and its threads with it. */
export class AppServerExitedError extends Error {}

export class AppServerRequestError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

interface RpcMessage {
  id?: RequestId;
  method?: string;
  params?: { threadId?: string };
  result?: unknown;
  error?: { code: number; message: string };
}

/** Codex cannot parse a lone surrogate, and would never respond to the request. */
const replaceLoneSurrogates = (_key: string, value: unknown): unknown =>
  typeof value === 'string' ? value.toWellFormed() : value;

/** A JSON-RPC client for one `codex app-server` process, with one message per line. */
export class AppServer {
  isAlive = true;
  readonly exited: Promise<void>;
  /** Shown only if the start fails: later it can quote the model. */
  private stderr = '';
  private nextRequestId = 0;
  private readonly pendingRequests = new Map<RequestId, (response?: RpcMessage) => void>();
  private readonly threadEvents = new EventEmitter().setMaxListeners(0).on('error', () => {});

  /** The child must lead its own process group. */
  constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    cleanUp: () => Promise<void>,
  ) {
    // Not readline, which also ends a line at U+2028.
    let partialLine = '';
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      const lines = text.split('\n');
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop()!;
      for (const line of lines) this.handleLine(line);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    child.stdin.on('error', () => this.killProcessGroup());
    child.on('error', (error) => (this.stderr = error.message)).on('exit', () => this.killProcessGroup());
    this.exited = new Promise<void>((resolve) => child.on('close', resolve)).then(() => this.onExit()).then(cleanUp);
  }

  async initializeConnection(): Promise<void> {
    try {
      await this.callMethod('initialize', {
        clientInfo: { name: 'steerq', title: null, version: '1' },
        capabilities: {
          experimentalApi: true,
          requestAttestation: false,
          optOutNotificationMethods: IGNORED_NOTIFICATIONS,
        },
      });
    } catch (error) {
      await this.close();
      throw new AppServerExitedError(stripVTControlCharacters(this.stderr).trim() || (error as Error).message);
    }
    this.writeMessage({ method: 'initialized' });
  }

  async callMethod<Method extends keyof Requests>(
    method: Method,
    params: Requests[Method][0],
  ): Promise<Requests[Method][1]> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.sendRequest(method, params);
      if (!response) throw new AppServerExitedError('The Codex app-server has exited.');
      const { error, result } = response;
      if (!error) return result as Requests[Method][1];
      const isRetryable = error.code === ERROR_CODES.overloaded && attempt <= MAX_OVERLOAD_RETRIES;
      if (!isRetryable) throw new AppServerRequestError(error.code, `Codex rejected ${method}: ${error.message}`);
      await sleep(getBackoffDelay(attempt, OVERLOAD_BACKOFF) * (0.5 + Math.random()));
    }
  }

  sendResponse(id: RequestId, result: ServerRequestResult): void {
    this.writeMessage({ id, result });
  }

  /** Yields the thread's messages from now on. Throws `AppServerExitedError` when the process has exited. */
  subscribeToThread(threadId: string, signal: AbortSignal): AsyncIterableIterator<[ThreadMessage]> {
    return on(this.threadEvents, threadId, { signal }) as AsyncIterableIterator<[ThreadMessage]>;
  }

  async close(): Promise<void> {
    const killTimer = setTimeout(() => this.killProcessGroup(), EXIT_GRACE_MS);
    this.child.stdin.end();
    await this.exited;
    clearTimeout(killTimer);
  }

  private async sendRequest(method: string, params: object): Promise<RpcMessage | undefined> {
    if (!this.isAlive) return undefined;
    const id = this.nextRequestId++;
    const killTimer = setTimeout(() => this.killUnresponsiveServer(`did not answer ${method}`), REQUEST_TIMEOUT_MS);
    const response = await new Promise<RpcMessage | undefined>((resolve) => {
      this.pendingRequests.set(id, resolve);
      this.writeMessage({ id, method, params });
    });
    clearTimeout(killTimer);
    this.pendingRequests.delete(id);
    return response;
  }

  private writeMessage(message: object): void {
    if (this.child.stdin.writable) this.child.stdin.write(`${JSON.stringify(message, replaceLoneSurrogates)}\n`);
  }

  private handleLine(text: string): void {
    let message: RpcMessage;
    try {
      message = JSON.parse(text) as RpcMessage;
    } catch {
      return this.killUnresponsiveServer('wrote a line that is not JSON');
    }
    const { id, method, params } = message;
    // The server's request ids also start at 0, so only `method` distinguishes requests from responses.
    if (method === undefined) return this.pendingRequests.get(id!)?.(message);
    const isSupported = id === undefined || SERVER_REQUESTS.has(method);
    const hasListener = isSupported && params?.threadId && this.threadEvents.emit(params.threadId, message);
    if (!hasListener && id !== undefined) {
      this.writeMessage({
        id,
        error: { code: ERROR_CODES.unknownMethod, message: `No handler is registered for ${method}.` },
      });
    }
  }

  private killUnresponsiveServer(reason: string): void {
    logger.error(`Killing the Codex app-server, which ${reason}`);
    this.killProcessGroup();
  }

  /** The whole group: npm's `codex` can be a wrapper around the real process. */
  private killProcessGroup(): void {
    try {
      if (this.isAlive) process.kill(-this.child.pid!, 'SIGKILL');
    } catch {
      this.child.kill('SIGKILL');
    }
  }

  private onExit(): void {
    this.isAlive = false;
    for (const settle of this.pendingRequests.values()) settle();
    this.threadEvents.emit('error', new AppServerExitedError('The Codex app-server has exited.'));
  }
}
