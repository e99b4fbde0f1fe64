import type { Reasoning, ToolCall, ToolResult } from '../events.js';
import type { Attachment, ModelFile } from '../messages/attachment.js';

/** One message of the model's history. An entry never changes, so its serialised form can be cached by identity. */
export type HistoryEntry =
  | {
      readonly role: 'user';
      readonly text: string;
      /** The message that it holds, if any. No model is sent it. */
      readonly messageId?: string;
      readonly attachments?: readonly Attachment[];
      /** Only in a request to a model, where it takes the place of `attachments`. */
      readonly files?: readonly ModelFile[];
      /** On a retry that has the full text: the id of the message that it repeats. */
      readonly originalId?: string;
    }
  | {
      readonly role: 'assistant';
      readonly text: string;
      readonly toolCalls: readonly ToolCall[];
      readonly reasoning?: Reasoning;
      /** steerq wrote it, not the model, to close a request that was stopped or failed. */
      readonly isClosing?: true;
    }
  | {
      readonly role: 'tool';
      readonly callId: string;
      readonly name: string;
      readonly result: ToolResult;
      /** Only in a request to a model: the result's images. */
      readonly files?: readonly ModelFile[];
    };

/** The files of an entry that a model is sent. */
export const getEntryAttachments = (entry: HistoryEntry): readonly Attachment[] | undefined =>
  entry.role === 'tool' ? entry.result.images : entry.role === 'user' ? entry.attachments : undefined;
