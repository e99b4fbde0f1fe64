import { hash } from 'node:crypto';
import { formatAttachmentNote, getTotalSize, isImageMediaType, normalizeMediaType } from '#libs/session';
import type { Attachment, ToolResult } from '#libs/session';
import type { ToolFile, ToolImage } from './tool.js';

const MAX_FILES = 20;
const MAX_NAME_CHARS = 255;
const NAME_PATTERN = new RegExp(String.raw`^[^\p{Cc}\p{Cs}]{1,${MAX_NAME_CHARS}}$`, 'u');
const MEDIA_TYPE_PATTERN = /^[\w.+-]{1,127}\/[\w.+-]{1,127}$/;

export interface FileLimits {
  fileBytes: number;
  messageBytes: number;
  sessionBytes: number;
}

/** What the session holds besides this call's files. */
export type GetFileUsage = () => { replyFileCount: number; sessionBytes: number };

/** Validates and holds one call's files until they are stored with its result. */
export class ToolFileCollector {
  private readonly attachments: Attachment[] = [];
  private readonly images: Attachment[] = [];
  private bytesById?: Map<string, Buffer>;
  private isClosed = false;

  constructor(
    private readonly limits: FileLimits,
    private readonly getUsage: GetFileUsage,
  ) {}

  attachFile({ name, mediaType, data }: ToolFile): void {
    if (typeof name !== 'string' || !NAME_PATTERN.test(name) || name.trim() === '')
      throw new TypeError(`attach: name must be 1 to ${MAX_NAME_CHARS} characters, with no control character.`);
    if (typeof mediaType !== 'string' || !MEDIA_TYPE_PATTERN.test(normalizeMediaType(mediaType)))
      throw new TypeError('attach: mediaType must be a media type, such as "image/png".');
    if (!(typeof data === 'string' || data instanceof Uint8Array) || data.length === 0)
      throw new TypeError('attach: data must be a non-empty Uint8Array or string.');
    if (this.getUsage().replyFileCount + this.attachments.length >= MAX_FILES)
      throw new RangeError(`attach: a reply may have at most ${MAX_FILES} files.`);
    this.attachments.push({ ...this.storeBytes(Buffer.from(data), mediaType), name });
  }

  /** Returns the text that stands for the image in the result. An unusable image does not fail its call. */
  addImage({ mediaType, data }: ToolImage): string {
    const bytes = typeof data === 'string' ? Buffer.from(data, 'base64') : Buffer.from(data);
    try {
      if (!isImageMediaType(normalizeMediaType(mediaType)) || bytes.length === 0)
        throw new TypeError('It is not a PNG, JPEG, GIF or WebP image.');
      if (this.images.length >= MAX_FILES) throw new RangeError(`A result may have at most ${MAX_FILES} images.`);
      return `[Image ${this.images.push(this.storeBytes(bytes, mediaType))}]`;
    } catch (error) {
      return `[${mediaType} content is left out. ${(error as Error).message}]`;
    }
  }

  /** Only a call that succeeded keeps its files. */
  completeResult(result: ToolResult): { result: ToolResult; files?: ReadonlyMap<string, Buffer> } {
    this.isClosed = true;
    const { attachments, images, bytesById: files } = this;
    if (!files || result.outcome !== 'ok') return { result };
    return {
      result: {
        ...result,
        ...(attachments.length > 0 && { attachments, text: `${result.text}\n${formatAttachmentNote(attachments)}` }),
        ...(images.length > 0 && { images }),
      },
      files,
    };
  }

  private storeBytes(bytes: Buffer, mediaType: string): Attachment {
    if (this.isClosed) throw new Error('A file cannot be added after its call has ended.');
    const callBytes = getTotalSize([...this.attachments, ...this.images]) + bytes.length;
    this.assertWithinLimit('The file has', bytes.length, 'fileBytes');
    this.assertWithinLimit("The call's files would have", callBytes, 'messageBytes');
    this.assertWithinLimit("The session's files would have", this.getUsage().sessionBytes + callBytes, 'sessionBytes');
    const id = hash('sha256', bytes);
    (this.bytesById ??= new Map()).set(id, bytes);
    return { id, mediaType: normalizeMediaType(mediaType), size: bytes.length };
  }

  private assertWithinLimit(subject: string, byteCount: number, limitName: keyof FileLimits): void {
    const limit = this.limits[limitName];
    if (byteCount <= limit) return;
    throw new RangeError(`${subject} ${byteCount} bytes; the limit is ${limit} (limits.attachments.${limitName}).`);
  }
}
