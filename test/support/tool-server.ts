import type { IncomingMessage, ServerResponse } from 'node:http';
import { fileURLToPath } from 'node:url';
import type { Route, Sender } from '#libs/session';
import { RequestQueueServer, PendingRequest } from './request-queue.ts';

export const GATED_TOOLS = fileURLToPath(new URL('../fixtures/gated-tools.mjs', import.meta.url));

export interface ToolReport {
  name: string;
  args: unknown;
  callId: string;
  sessionKey: string;
  route?: Route;
  senders: Sender[];
  context?: unknown;
  contexts: { sender?: Sender; context: unknown }[];
  workerPid: number;
  /** The process that `spawn` started. */
  childPid?: number;
}

/** One execution of a gated tool. It is `abandoned` when its signal fires or its worker dies. */
export class ToolRun extends PendingRequest {
  readonly report: ToolReport;

  constructor(report: ToolReport, response: ServerResponse) {
    super(response);
    this.report = report;
  }

  returnResult(result: unknown = 'done'): void {
    this.response.end(JSON.stringify({ result }));
  }

  throwError(error: string): void {
    this.response.end(JSON.stringify({ error }));
  }
}

/** The test's end of gated-tools.mjs. */
export class ToolServer extends RequestQueueServer<ToolReport, ToolRun> {
  protected readonly itemName = 'tool call';

  protected handleRequest(report: ToolReport, _: IncomingMessage, response: ServerResponse): void {
    this.enqueueItem(report.sessionKey, new ToolRun(report, response));
  }
}
