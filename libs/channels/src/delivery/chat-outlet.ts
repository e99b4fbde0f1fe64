import type { Route } from '#libs/session';
import type { Account } from '../account.js';
import { DeliveryError } from '../errors.js';
import type { Button, ChatAddress, OutboundMessage } from '../platforms/platform.js';
import { parseMarkdown } from '../text/markdown.js';
import { createPlainText } from '../text/rich-text.js';
import { splitIntoMessages } from '../text/split-into-messages.js';
import { FileSender } from './file-sender.js';
import { OutboundRateLimiter } from './outbound-rate-limiter.js';
import type { DeliveryPayload, Outlet, PartSender, PreviewTarget, RunDisplay } from './outlet.js';

const MAX_WRITE_QUEUE_SECONDS = 3;

const getChatAddress = ({ chat, thread }: Route): ChatAddress => ({ chat: chat!, thread });

const createApprovalButtons = (requestSeq: number): Button[] => [
  { label: 'Approve', command: `/approve ${requestSeq}` },
  { label: 'Deny', command: `/deny ${requestSeq}` },
];

/** A bot's outbound messages. They are rendered, split and rate-limited in the same way on every platform. */
export class ChatOutlet implements Outlet {
  readonly name: string;
  readonly maxConcurrentDeliveries?: number;
  readonly display: RunDisplay;
  private readonly rateLimiter: OutboundRateLimiter;
  private readonly fileSender: FileSender;

  constructor(private readonly account: Account) {
    this.name = account.name;
    const { rateLimits } = account.platform;
    this.maxConcurrentDeliveries = rateLimits.writesPerSecond && rateLimits.writesPerSecond * MAX_WRITE_QUEUE_SECONDS;
    this.rateLimiter = new OutboundRateLimiter(rateLimits);
    this.fileSender = new FileSender(account, this.rateLimiter);
    this.display = {
      startTyping: (route) => this.startTyping(getChatAddress(route)),
      writePreview: account.config.streaming
        ? (route, text, target) => this.writePreview(getChatAddress(route), text, target)
        : undefined,
    };
  }

  createPartSenders({
    id,
    kind,
    text,
    route,
    messageIds,
    request,
    cannotApprove,
    preview,
    replyTo: answeredId,
    attachments = [],
    readAttachment,
  }: DeliveryPayload): PartSender[] {
    const { account } = this;
    const address = getChatAddress(route);
    // A notice can quote what a user or a model wrote, which must not become formatting.
    const richText = kind === 'reply' || kind === 'progress' ? parseMarkdown(text) : createPlainText(text);
    const replyTo = kind === 'notice' ? account.parsePlatformId(address, messageIds.at(-1)) : answeredId;
    const parts = splitIntoMessages(richText, account.platform.formatter).toArray();
    const approvalButtons = request === undefined || cannotApprove ? undefined : createApprovalButtons(request);

    const textSenders = parts.map((content, index): PartSender => async (signal) => {
      if (index === 0 && preview && (await this.tryEditMessage(address, preview, content, signal))) return;
      const buttons = index === parts.length - 1 ? approvalButtons : undefined;
      await this.sendMessage(
        address,
        { content, buttons, replyTo: index === 0 ? replyTo : undefined, nonce: `${index}${id}` },
        signal,
      );
    });
    const fileSenders = attachments.map((attachment, fileIndex): PartSender => {
      const index = parts.length + fileIndex;
      const file = {
        address,
        attachment,
        readAttachment,
        replyTo: index === 0 ? replyTo : undefined,
        nonce: `${index}${id}`,
      };
      return (signal) => this.fileSender.sendFileOrNotice(file, signal);
    });
    return [...textSenders, ...fileSenders];
  }

  /** Best-effort, and outside the outbox, for a chat whose session cannot be written. */
  async sendDirectNotice(address: ChatAddress, text: string): Promise<void> {
    const [content] = splitIntoMessages(createPlainText(text), this.account.platform.formatter);
    await this.account.tryCallPlatform('send a notice', () => this.sendMessage(address, { content }));
  }

  private sendMessage(address: ChatAddress, message: OutboundMessage<unknown>, signal?: AbortSignal): Promise<string> {
    return this.rateLimiter.scheduleWrite(
      address.chat,
      () => this.account.callPlatform((platform) => platform.sendMessage(address, message)),
      signal,
    );
  }

  /** Resolves to false if the message was deleted or can no longer be edited. */
  private async tryEditMessage(
    address: ChatAddress,
    id: string,
    content: unknown,
    signal?: AbortSignal,
  ): Promise<boolean> {
    try {
      await this.rateLimiter.scheduleWrite(
        address.chat,
        () => this.account.callPlatform((platform) => platform.editMessage(address, id, content)),
        signal,
      );
      return true;
    } catch (error) {
      if (error instanceof DeliveryError && error.isPermanent) return false;
      throw error;
    }
  }

  private async writePreview(
    address: ChatAddress,
    markdown: string,
    { previewId, replyTo }: PreviewTarget,
  ): Promise<string | undefined> {
    if (!this.rateLimiter.tryReservePreview(address.chat)) return undefined;
    const { text, marks } = parseMarkdown(markdown);
    const [content] = splitIntoMessages({ text: `${text} …`, marks }, this.account.platform.formatter);
    return this.account.tryCallPlatform('stream an answer', () =>
      previewId
        ? this.tryEditMessage(address, previewId, content).then(() => previewId)
        : this.sendMessage(address, { content, replyTo }),
    );
  }

  private startTyping(address: ChatAddress): Disposable {
    const { account } = this;
    const showTyping = (): Promise<unknown> =>
      account.tryCallPlatform('show typing', (platform) => platform.showTyping(address));
    const hideTyping = (): Promise<unknown> =>
      account.tryCallPlatform('hide typing', async (platform) => platform.hideTyping?.(address));

    let lastRequest = showTyping();
    const renewalTimer = setInterval(() => {
      if (this.rateLimiter.tryReserveTypingRenewal()) lastRequest = showTyping();
    }, account.platform.rateLimits.typingIntervalMs);
    return {
      [Symbol.dispose]: () => {
        clearInterval(renewalTimer);
        void lastRequest.then(hideTyping);
      },
    };
  }
}
