import { ResponseTimeout } from '#libs/common';
import type { ThreadStore } from '#libs/session';
import type { Run } from '../../run.js';
import { RunDelayedError, RunFailedError } from '../../runtime.js';
import type { LoopPermits } from '../../stepwise-caller.js';
import { raceWithAbort } from '../../race-with-abort.js';
import { AppServerExitedError } from './app-server.js';
import { ToolCallTracker } from './tool-call-tracker.js';
import type { ThreadSynchronizer } from './thread-synchronizer.js';
import type { ResponseItem, ThreadItem } from './generated.js';
import { parseToolOutput, convertUsage, createUserItem, isDeveloperItem, type UserEntry } from './items.js';
import type { ThreadMessage } from './protocol.js';
import { ResponseAccumulator } from './response-accumulator.js';
import { SteeringForwarder } from './steering-forwarder.js';

/**
 * If a stream fails after a call, Codex waits for the call's result and does not report the failure. After this idle
 * time, the calls received so far are treated as the complete message.
 */
const RESPONSE_IDLE_TIMEOUT_MS = 3000;

export interface TurnResult {
  /** Codex accepted steering at the end of the turn, and has not sent it to the model. */
  hasUnansweredSteering: boolean;
  /** Codex may still have queued steering that it never acknowledged. */
  hasUnacknowledgedSteering: boolean;
}

/** One Codex turn, which spans any number of model calls. It records the same events as the native runtime. */
export class Turn {
  private readonly steering: SteeringForwarder;
  private readonly calls: ToolCallTracker;
  private response: ResponseAccumulator;
  private hasReplied = false;
  private hasUnansweredSteering = false;
  private isCompacting = false;

  constructor(
    private readonly synchronizer: ThreadSynchronizer,
    private readonly run: Run,
    private readonly store: ThreadStore,
    private readonly permits: LoopPermits,
  ) {
    this.steering = new SteeringForwarder(synchronizer.thread, run);
    this.calls = new ToolCallTracker(synchronizer.thread, run, permits);
    this.response = this.createResponse();
  }

  async runTurn(input: readonly UserEntry[]): Promise<TurnResult> {
    try {
      await this.consumeMessages(input).finally(() => this.steering.stopForwarding());
    } catch (error) {
      // Another attempt may follow, which continues from the log.
      if (
        !this.run.signal.aborted &&
        [AppServerExitedError, RunFailedError, RunDelayedError].some((type) => error instanceof type)
      )
        await Promise.all([this.calls.recordUnknownResults(), this.steering.returnOpenOffers()]);
      throw error;
    }
    const { synchronizer, store, hasUnansweredSteering } = this;
    if (!this.hasReplied && !hasUnansweredSteering) await this.recordResponse();
    await (synchronizer.hasUnsavedCompaction ? synchronizer.saveFullThread(store) : synchronizer.saveNewItems(store));
    return { hasUnansweredSteering, hasUnacknowledgedSteering: await this.steering.returnOpenOffers() };
  }

  private async consumeMessages(input: readonly UserEntry[]): Promise<void> {
    const messages = this.synchronizer.thread.startTurn(input, this.run.signal);
    try {
      for (;;) {
        const nextMessage = messages.next();
        if (this.calls.hasPendingRequests && (await isPendingAfter(nextMessage, RESPONSE_IDLE_TIMEOUT_MS)))
          await this.endResponse();
        const { value: message } = await nextMessage;
        if (!message) return;
        await this.handleMessage(message);
      }
    } finally {
      void messages.return().catch(() => {});
    }
  }

  private async handleMessage(message: ThreadMessage): Promise<void> {
    if ('id' in message) {
      this.calls.enqueueRequest(message);
      return this.processPendingWork();
    }
    const { method, params } = message;
    switch (method) {
      case 'turn/started':
        return this.steering.startForwarding();
      case 'item/agentMessage/delta':
        return this.isCompacting ? undefined : this.response.streamText(params.itemId, params.delta);
      case 'rawResponseItem/completed':
        return this.isCompacting ? undefined : this.onRawItem(params.item);
      case 'rawResponse/completed':
        this.permits.reportResponse(convertUsage(params.usage));
        this.response.addUsage(convertUsage(params.usage));
        if (this.isCompacting) return;
        this.response.isFinished = true;
        return this.endResponse();
      case 'item/started':
        this.isCompacting ||= params.item.type === 'contextCompaction';
        return;
      case 'item/completed':
        return this.onItem(params.item);
      case 'error':
        return this.response.resetText();
    }
  }

  private async onItem(item: ThreadItem): Promise<void> {
    this.calls.trackItemStatus(item);
    if (item.type === 'contextCompaction') {
      this.isCompacting = false;
      this.synchronizer.hasUnsavedCompaction = true;
    }
    const entries =
      item.type === 'userMessage' && item.clientId && (await this.steering.acknowledgeSteer(item.clientId));
    if (!entries) return;
    this.synchronizer.addItems([...this.response.items.splice(0), createUserItem(entries)], entries.length);
    this.hasReplied = false;
    this.hasUnansweredSteering = true;
  }

  private async onRawItem(item: ResponseItem): Promise<void> {
    // Users' messages are known from the log, and Codex adds its own to every thread.
    if (isDeveloperItem(item) || (item.type === 'message' && item.role !== 'assistant')) return;
    const output = parseToolOutput(item);
    if (!output) return this.response.addItem(item);

    // Only a broken stream leads to an output without the end of its response.
    if (!this.calls.hasCall(output.callId)) await this.endResponse();
    if (!this.calls.hasCall(output.callId)) return this.response.addItem(item);
    await this.calls.completeCall(output.callId, output.text);
    this.synchronizer.addItems([item], 1);
    if (this.calls.isEmpty) {
      await this.synchronizer.saveNewItems(this.store);
      // After its own tools Codex does not wait for steerq, so a denial interrupts a request that has been sent.
      await this.permits.acquirePermit();
    }
    await this.processPendingWork();
  }

  private endResponse(): Promise<void> {
    this.response.isComplete = true;
    this.hasUnansweredSteering = false;
    return this.processPendingWork();
  }

  private async processPendingWork(): Promise<void> {
    if (this.response.isRecordable && this.calls.isEmpty) await this.recordResponse();
    // In-flight steering must reach Codex before the results, or it would miss this model boundary.
    if (this.calls.hasPendingRequests) await raceWithAbort(this.steering.pendingSends, this.run.signal);
    await this.calls.respondToRequests(this.response.calls.length === 0);
  }

  private async recordResponse(): Promise<void> {
    const { message, items } = this.response;
    this.response = this.createResponse();
    this.hasReplied = message.toolCalls.length === 0;
    this.synchronizer.addItems(items, 1);
    await this.calls.recordAndExecute({ ...message, model: this.synchronizer.thread.model });
    // Codex takes several milliseconds to end the turn, so a save now does not delay the session's next run.
    if (this.hasReplied) await this.synchronizer.saveNewItems(this.store);
  }

  private createResponse(): ResponseAccumulator {
    return new ResponseAccumulator(() => this.run.steps.openTextStream());
  }
}

function isPendingAfter(work: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timeout = new ResponseTimeout(timeoutMs, () => resolve(true));
    const onSettled = (): void => {
      timeout[Symbol.dispose]();
      resolve(false);
    };
    work.then(onSettled, onSettled);
  });
}
