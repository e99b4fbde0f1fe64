// The AI SDK's own Chat, which is the state of `useChat`, on a SteerqTransport.
import { Chat } from '@ai-sdk/react';
import { getFileName, hasApprovalResponse, type SteerqTransport, type SteerqUIMessage } from '#libs/ai-sdk';

export type UiChat = Chat<SteerqUIMessage>;

export const createChat = (id: string, transport: SteerqTransport, messages?: SteerqUIMessage[]): UiChat =>
  new Chat({ id, transport, messages, sendAutomaticallyWhen: hasApprovalResponse });

/** One line for each message. `agent+` continues a run after a steering message, and `…` marks streaming text. */
export function describeMessages(messages: readonly SteerqUIMessage[]): string[] {
  return messages.map(({ role, metadata, parts }) => {
    const author = role === 'user' ? role : `${metadata!.author}${metadata!.isSteered ? '+' : ''}`;
    return `${author}: ${parts.map(describePart).join(' | ')}`.trimEnd();
  });
}

function describePart(part: SteerqUIMessage['parts'][number]): string {
  if (part.type === 'text') return part.text + (part.state === 'streaming' ? '…' : '');
  if (part.type === 'data-notice') return `(${part.data.text})`;
  if (part.type === 'file') return `<${getFileName(part)}>`;
  if (part.type === 'steering-message') return `steering[${part.parts.map(describePart).join(' | ')}]`;
  return 'state' in part ? `${part.type} ${part.state}` : part.type;
}
