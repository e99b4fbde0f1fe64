import type { Attachment } from '#libs/session';
import type { Account } from '../account.js';
import { DeliveryError } from '../errors.js';
import type { ChatAddress } from '../platforms/platform.js';
import { createPlainText } from '../text/rich-text.js';
import { splitIntoMessages } from '../text/split-into-messages.js';
import type { OutboundRateLimiter } from './outbound-rate-limiter.js';

export interface FileDelivery {
  address: ChatAddress;
  attachment: Attachment;
  readAttachment: (id: string) => Promise<Buffer | undefined>;
  replyTo?: string;
  nonce: string;
}

/** Sends a reply's file to a chat, or else a notice that says why it cannot be sent. */
export class FileSender {
  constructor(
    private readonly account: Account,
    private readonly rateLimiter: OutboundRateLimiter,
  ) {}

  async sendFileOrNotice(delivery: FileDelivery, signal: AbortSignal): Promise<void> {
    const cause = await this.tryUpload(delivery, signal);
    if (cause === undefined) return;
    const { address, attachment, replyTo, nonce } = delivery;
    const notice = createPlainText(`The file "${attachment.name}" could not be sent. ${cause}`);
    const [content] = splitIntoMessages(notice, this.account.platform.formatter);
    await this.rateLimiter.scheduleWrite(
      address.chat,
      () => this.account.callPlatform((platform) => platform.sendMessage(address, { content, replyTo, nonce })),
      signal,
    );
  }

  /** Resolves to the cause if no retry could send the file. */
  private async tryUpload(delivery: FileDelivery, signal: AbortSignal): Promise<string | undefined> {
    const { account } = this;
    const { address, attachment, readAttachment, replyTo, nonce } = delivery;
    const { id, name = 'file', mediaType, size } = attachment;
    const { maxFileBytes = Infinity } = account.platform;
    if (!account.platform.sendFile) return 'This chat does not take files.';
    if (size > maxFileBytes) return `It has ${size} bytes, and this chat takes at most ${maxFileBytes}.`;

    const data = await readAttachment(id);
    if (!data) return 'It has been deleted.';
    const file = { name, mediaType, data, replyTo, nonce };
    try {
      await this.rateLimiter.scheduleWrite(
        address.chat,
        () => account.callPlatform((platform) => platform.sendFile!(address, file)),
        signal,
      );
      return undefined;
    } catch (error) {
      // A missing permission or a workspace's own limit must not hold back the reply's other files.
      if (error instanceof DeliveryError && error.isPermanent) return error.message;
      throw error;
    }
  }
}
