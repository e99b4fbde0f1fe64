import { ResponseTimeout } from '#libs/common';
import { runInScope } from '#libs/common/user-code';
import { TOOL_RESULTS, type ToolResult } from '#libs/session';
import { replaceImages, serializeToolOutput, getErrorMessage } from './results.js';
import type { ToolFileCollector } from './tool-file-collector.js';
import type { Tool, ToolContext } from './tool.js';
import { getCallScope } from './user-tools.js';

const ABORT_GRACE_MS = 1000;

export type CallContext = Omit<ToolContext, 'attach'> & { files: ToolFileCollector };

/** Resolves when the call ends, after `timeoutMs`, or `ABORT_GRACE_MS` after an abort. Never rejects. */
export function executeTool(tool: Tool, args: object, context: CallContext, timeoutMs: number): Promise<ToolResult> {
  const runSignal = context.signal;
  if (runSignal.aborted) return Promise.resolve(TOOL_RESULTS.skipped);

  return new Promise((resolve) => {
    // Node builds a controller's signal, the costly part, only when it is first read.
    const controller = new AbortController();
    const toolContext: ToolContext = {
      callId: context.callId,
      sessionKey: context.sessionKey,
      historyId: context.historyId,
      route: context.route,
      senders: context.senders,
      context: context.context,
      contexts: context.contexts,
      reportProgress: (text) => runInScope(undefined, () => context.reportProgress(String(text))),
      attach: (file) => context.files.attachFile(file),
      get signal() {
        return controller.signal;
      },
    };

    const scope = getCallScope(tool, toolContext);
    // The signal's listeners are the tool's code.
    const abortCall = (reason?: Error): void => runInScope(scope, () => controller.abort(reason));
    const settleCall = (result: ToolResult): void => {
      timeout[Symbol.dispose]();
      runSignal.removeEventListener('abort', onAbort);
      resolve(result);
    };
    const onAbort = (): void => {
      timeout[Symbol.dispose]();
      timeout = new ResponseTimeout(ABORT_GRACE_MS, () => settleCall(TOOL_RESULTS.aborted));
      abortCall();
    };
    const onTimeout = (): void => {
      const text = `The call timed out after ${timeoutMs} ms. It may have taken effect.`;
      settleCall({ outcome: 'error', text });
      abortCall(new DOMException(text, 'TimeoutError'));
    };

    let timeout = new ResponseTimeout(timeoutMs, onTimeout);
    runSignal.addEventListener('abort', onAbort);
    void runInScope(scope, () => invokeTool(tool, args, toolContext, context.files)).then((result) =>
      settleCall(runSignal.aborted && result.outcome === 'error' ? TOOL_RESULTS.aborted : result),
    );
  });
}

async function invokeTool(
  tool: Tool,
  args: object,
  context: ToolContext,
  files: ToolFileCollector,
): Promise<ToolResult> {
  let errorPrefix = 'The tool failed';
  try {
    const value = await tool.execute(args as never, context);
    errorPrefix = 'The tool ran, but its result is not JSON';
    return { outcome: 'ok', text: serializeToolOutput(replaceImages(value, files)) };
  } catch (error) {
    return { outcome: 'error', text: `${errorPrefix}: ${getErrorMessage(error)}` };
  }
}
