import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Chat,
  type Adapter,
  type ChatInstance,
  type Logger,
  type Message,
  type StateAdapter,
  type WebhookOptions,
} from 'chat';
import { createDigest } from './id-map.js';
import type { AdapterEvent } from './translate-event.js';

/** Marks the buttons that steerq posted. */
export const BUTTON_PREFIX = 'steerq_';

type HandleEvent = (event: AdapterEvent) => Promise<void>;
type EventOf<Method extends `process${string}` & keyof ChatInstance> = Parameters<NonNullable<ChatInstance[Method]>>[0];
type LazyMessage = Message | (() => Promise<Message>);

const resolveMessage = async (message: LazyMessage): Promise<Message> =>
  typeof message === 'function' ? message() : message;

/**
 * The `Chat` that an adapter reports its events to. It replaces Chat SDK's dispatch, whose deduplication and locks
 * drop messages, and which hides the failure of an edit or a deletion.
 */
export class WebhookReceiver extends Chat {
  private readonly requests = new AsyncLocalStorage<{ handleEvent: HandleEvent; tasks: Promise<unknown>[] }>();

  constructor(
    private readonly adapter: Adapter,
    state: StateAdapter,
    logger: Logger,
  ) {
    super({ adapters: { [adapter.name]: adapter }, userName: adapter.userName, state, logger });
  }

  /** Resolves once `handleEvent` has resolved for each of the request's events, and rejects if it rejected for any. */
  async receiveRequest(request: Request, handleEvent: HandleEvent): Promise<Response> {
    const tasks: Promise<unknown>[] = [];
    const waitUntil = (task: Promise<unknown>): void => {
      task.catch(() => {});
      tasks.push(task);
    };
    const response = await this.requests.run({ handleEvent, tasks }, () =>
      this.adapter.handleWebhook(request, { waitUntil, deduplicate: false, propagateHandlerErrors: true }),
    );
    // A task may add further ones, which this loop also visits.
    for (const task of tasks) await task;
    return response;
  }

  override processMessage(
    _adapter: Adapter,
    threadId: string,
    lazyMessage: LazyMessage,
    options?: WebhookOptions,
  ): Promise<void> {
    return this.dispatchEvent(options, async () => {
      const message = await resolveMessage(lazyMessage);
      return { type: 'message', threadId, id: message.id, message };
    });
  }

  override processMessageUpdated(event: EventOf<'processMessageUpdated'>, options?: WebhookOptions): Promise<void> {
    return this.dispatchEvent(options, async () => {
      const message = await resolveMessage(event.message);
      return { type: 'edit', threadId: event.threadId, id: message.id, message };
    });
  }

  override processMessageDeleted(
    { threadId, messageId }: EventOf<'processMessageDeleted'>,
    options?: WebhookOptions,
  ): Promise<void> {
    return this.dispatchEvent(options, async () => ({ type: 'delete', threadId, id: messageId }));
  }

  override processAction(event: EventOf<'processAction'>, options?: WebhookOptions): Promise<void> {
    const { actionId, value: text, threadId, messageId, user: author, raw } = event;
    return this.dispatchEvent(options, async () => {
      if (!actionId.startsWith(BUTTON_PREFIX) || !text) return undefined;
      // `messageId` may be the card's, which is the same for each press.
      return { type: 'command', threadId, id: `${messageId}:${createDigest(JSON.stringify(raw))}`, text, author };
    });
  }

  override processSlashCommand(event: EventOf<'processSlashCommand'>, options?: WebhookOptions): Promise<void> {
    const { command, text, channelId: threadId, user: author, raw } = event;
    return this.dispatchEvent(options, async () => {
      const id = `command:${createDigest(JSON.stringify(raw))}`;
      return { type: 'command', threadId, id, text: `${command} ${text}`.trim(), author };
    });
  }

  private dispatchEvent(
    options: WebhookOptions | undefined,
    createEvent: () => Promise<AdapterEvent | undefined>,
  ): Promise<void> {
    const request = this.requests.getStore();
    const task = createEvent().then(async (event) => {
      if (!event) return;
      if (request) return request.handleEvent(event);
      this.getLogger().error('Discarded an event that did not come from a webhook. Put the adapter in webhook mode');
    });
    // Adapters do not await it.
    task.catch(() => {});
    request?.tasks.push(task);
    options?.waitUntil?.(task);
    return task;
  }
}
