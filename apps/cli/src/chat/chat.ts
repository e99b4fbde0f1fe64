import { randomUUID } from 'node:crypto';
import { ProblemError, SteerqError, type Sender, type Session, type SessionInfo } from '#libs/client';
import { sanitizeText } from '../sanitize.js';
import type { Screen } from './screen.js';
import { formatStatusLine, Transcript } from './transcript.js';

/** Sends input lines and prints the session's events, concurrently. */
export class Chat {
  /** The messages sent from this chat that have no final status yet. */
  private readonly openMessageIds = new Set<string>();
  private readonly shutdown = new AbortController();
  private hasInputEnded = false;
  private hasFailure = false;

  constructor(
    private readonly session: Session,
    private readonly screen: Screen,
    private readonly sender?: Sender,
  ) {}

  /** Starts after `info.seq`, or at 0 for a new session. Resolves to false if a sent message was rejected or failed. */
  async runUntilDone(info?: SessionInfo): Promise<boolean> {
    try {
      await Promise.all([this.printEvents(info), this.sendInput()]);
      return !this.hasFailure;
    } finally {
      this.shutdown.abort();
      this.screen.close();
    }
  }

  private async printEvents(info?: SessionInfo): Promise<void> {
    const transcript = new Transcript((id) => this.openMessageIds.has(id), info?.paused ?? false);
    for await (const event of this.session.follow({ after: info?.seq ?? 0, signal: this.shutdown.signal })) {
      this.screen.printLines(transcript.applyEvent(event), transcript.draftText);
      if (event.type === 'message.settled' && this.openMessageIds.delete(event.messageId)) {
        if (event.status === 'failed') this.hasFailure = true;
        this.stopIfDone();
      }
    }
  }

  private async sendInput(): Promise<void> {
    for await (const line of this.screen.lines) {
      if (line.trim()) await this.sendMessage(line.trim());
    }
    this.hasInputEnded = true;
    this.stopIfDone();
  }

  private async sendMessage(text: string): Promise<void> {
    // The id is generated here because the message's events can arrive before the HTTP response.
    const id = randomUUID();
    this.openMessageIds.add(id);
    try {
      await this.session.send({ id, text, sender: this.sender });
    } catch (error) {
      if (!(error instanceof SteerqError)) throw error;
      this.openMessageIds.delete(id);
      this.hasFailure = true;
      const outcome = error instanceof ProblemError && error.status < 500 ? 'refused' : 'not confirmed';
      this.screen.printLines([
        `you: ${sanitizeText(text)}`,
        formatStatusLine(`${outcome}: ${sanitizeText(error.message)}`),
      ]);
    }
  }

  /** After the end of input, an interactive chat exits at once, and a piped one when all its messages are final. */
  private stopIfDone(): void {
    if (this.hasInputEnded && (this.screen.isInteractive || this.openMessageIds.size === 0)) this.shutdown.abort();
  }
}
