import { isSilentReply, mayBecomeSilentReply } from '#libs/session';

/** Holds back streamed text for as long as it may turn out to be a silent reply. */
export class SilentReplyFilter {
  /** Absent once the text is known not to be silent. */
  private heldText?: string = '';

  constructor(private readonly writeText: (text: string) => void) {}

  readonly write = (text: string): void => {
    if (this.heldText === undefined) return this.writeText(text);
    this.heldText += text;
    if (!mayBecomeSilentReply(this.heldText)) this.flushText();
  };

  /** Call at the end of the text. */
  flushText(): void {
    if (this.heldText && !isSilentReply(this.heldText)) this.writeText(this.heldText);
    this.heldText = undefined;
  }
}
