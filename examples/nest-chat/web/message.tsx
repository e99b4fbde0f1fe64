import type { UseChatHelpers } from '@ai-sdk/react';
import { getToolName, isFileUIPart, isTextUIPart, isToolUIPart } from 'ai';
import type { ReactNode } from 'react';
import { getFileName, type SteerqUIMessage } from 'steerq/ai-sdk';

type Chat = UseChatHelpers<SteerqUIMessage>;

const TOOL_STATES = {
  'input-streaming': 'starting',
  'input-available': 'running',
  'approval-requested': 'needs your approval',
  'approval-responded': 'decided',
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'denied',
};

export function Message({ message, chat }: { message: SteerqUIMessage; chat: Chat }): ReactNode {
  const { id, role, metadata, parts } = message;

  function editMessage(): void {
    const text = prompt('Edit the message', parts.find(isTextUIPart)?.text);
    if (text?.trim()) void chat.sendMessage({ messageId: id, text, files: parts.filter(isFileUIPart) });
  }

  return (
    <article className={role}>
      {metadata?.isSteered && <small>↳ Your message joined the run here</small>}
      {metadata?.author === 'operator' && <small>{metadata.senderName ?? 'Support'}</small>}
      {parts.map((part, index) => (
        <Part key={index} part={part} chat={chat} />
      ))}
      {role === 'user' && <button onClick={editMessage}>Edit</button>}
    </article>
  );
}

function Part({ part, chat }: { part: SteerqUIMessage['parts'][number]; chat: Chat }): ReactNode {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (part.type === 'data-notice')
    return (
      <p className="notice" role={part.data.code && 'alert'}>
        {part.data.text}
      </p>
    );
  if (part.type === 'file')
    return (
      <a href={part.url} download={getFileName(part) ?? ''}>
        {getFileName(part) ?? 'File'}
      </a>
    );
  if (!isToolUIPart(part)) return null;

  const sendDecision = (approved: boolean): void =>
    void chat.addToolApprovalResponse({ id: part.approval!.id, approved });
  return (
    <p className="tool">
      <code>{`${getToolName(part)} ${JSON.stringify(part.input)}`}</code> {TOOL_STATES[part.state]}{' '}
      {part.state === 'approval-requested' && (
        <>
          <button onClick={() => sendDecision(true)}>Approve</button>{' '}
          <button onClick={() => sendDecision(false)}>Deny</button>
        </>
      )}
    </p>
  );
}
