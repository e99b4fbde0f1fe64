import type { UIMessage } from 'ai';
import type { ToolPart } from './types.js';

export interface ApprovalResponse {
  /** The assistant message that has the tool part. */
  message: UIMessage;
  request: { callId: string; seq: number };
  isApproved: boolean;
  reason?: string;
}

/** A model may reuse a call's id, so this has the `seq` of the request too. */
export const formatApprovalId = (seq: number, callId: string): string => `${seq}:${callId}`;

function parseApprovalId(id: string): ApprovalResponse['request'] {
  const separatorIndex = id.indexOf(':');
  return { seq: Number(id.slice(0, separatorIndex)), callId: id.slice(separatorIndex + 1) };
}

/** The decisions that the user has made and the server has not confirmed. */
export const findApprovalResponses = (messages: readonly UIMessage[]): ApprovalResponse[] =>
  messages.flatMap((message) =>
    (message.parts as ToolPart[])
      .filter((part) => part.state === 'approval-responded')
      .map(({ approval: { id, approved, reason } }) => ({
        message,
        request: parseApprovalId(id),
        isApproved: approved,
        reason,
      })),
  );

const hasOpenRequest = ({ parts }: UIMessage): boolean =>
  (parts as ToolPart[]).some(({ state }) => state === 'approval-requested');

/**
 * For `sendAutomaticallyWhen`. The SDK's own condition does not hold after the user has sent another message,
 * or while a call of the same batch has no result. Like that one, it waits until all requests of a message
 * are decided, because the response overwrites the message, including a decision that was made meanwhile.
 */
export const hasApprovalResponse = ({ messages }: { messages: readonly UIMessage[] }): boolean =>
  findApprovalResponses(messages).some(({ message }) => !hasOpenRequest(message));
