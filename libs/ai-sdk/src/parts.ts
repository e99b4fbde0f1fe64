// Builds the SDK's messages and parts from steerq's data.
import type { FileUIPart, TextUIPart } from 'ai';
import type { EventOf, Sender } from '#libs/client';
import { getPageId } from './message-ids.js';
import type { LinkedAttachment, MessageMetadata, Notice, Part, Reply, SteerqUIMessage, ToolPart } from './types.js';

export interface MessageContent {
  seq: number;
  text: string;
  sender?: Sender;
  attachments?: LinkedAttachment[];
}

/** The text of a message that has only files, because the API requires one. */
export const NO_TEXT = '(no text)';

const ERROR_TEXTS = {
  error: 'The tool failed.',
  aborted: 'The call was aborted while it ran. It may have taken effect.',
  skipped: 'The call was not started.',
  unknown: 'The outcome of the call is unknown. It may have taken effect.',
  denied: 'The call was not allowed.',
} as const;

export const createUserMessage = (messageId: string, content: MessageContent): SteerqUIMessage => ({
  id: getPageId(messageId),
  role: 'user',
  metadata: createMetadata('user', content),
  parts: [
    ...createFileParts(content.attachments),
    ...createTextParts(content.attachments && content.text === NO_TEXT ? '' : content.text),
  ],
});

export const createReply = (id: string, seq: number, isSteered = false): Reply => ({
  id,
  role: 'assistant',
  metadata: { ...createMetadata('agent', { seq }), isSteered },
  parts: [],
});

export const createOperatorReply = (id: string, content: MessageContent): Reply => ({
  id,
  role: 'assistant',
  metadata: createMetadata('operator', content),
  parts: createTextParts(content.text),
});

const createMetadata = (
  author: MessageMetadata['author'],
  { seq, sender }: Pick<MessageContent, 'seq' | 'sender'>,
): MessageMetadata => ({ seq, author, senderName: sender?.name ?? null, isSteered: false });

export const createTextParts = (text: string): TextUIPart[] =>
  text.trim() === '' ? [] : [{ type: 'text', text, state: 'done' }];

export const createFileParts = (attachments: readonly LinkedAttachment[] = []): Part[] =>
  attachments.map(({ name, mediaType, url }) =>
    url === undefined
      ? createNoticePart({ text: `The file ${JSON.stringify(name)} could not be loaded.` })
      : { type: 'file', filename: name, mediaType, url, providerMetadata: { steerq: { filename: name } } },
  );

/** `@ai-sdk/react` 4.0 drops the `filename` of a streamed file, so the part has it in its metadata too. */
export const getFileName = ({
  filename,
  providerMetadata,
}: Pick<FileUIPart, 'filename' | 'providerMetadata'>): string | undefined =>
  filename ?? (providerMetadata?.steerq?.filename as string | undefined);

export const createNoticePart = ({ text, code }: Notice): Part => ({
  type: 'data-notice',
  data: { text, ...(code && { code }) },
});

/** The messages of one run are settled with the same notice, which is shown once. */
export const appendNotice = (parts: Part[], notice: Notice): Part[] =>
  parts.some((part) => part.type === 'data-notice' && part.data.text === notice.text)
    ? parts
    : [...parts, createNoticePart(notice)];

export const createSteeringPart = ({ id, parts }: SteerqUIMessage): Part => ({
  type: 'steering-message',
  id,
  parts: parts.filter((part): part is TextUIPart | FileUIPart => part.type === 'text' || part.type === 'file'),
});

export const isToolPart = (part: Part): part is ToolPart => part.type.startsWith('tool-');

/** `providerExecuted` keeps the SDK from asking the page to run the tool. */
export const createToolPart = (toolCallId: string, name: string, input: unknown = {}): ToolPart => ({
  type: `tool-${name}`,
  toolCallId,
  state: 'input-available',
  input,
  providerExecuted: true,
});

/** Returns the text itself if the model wrote invalid JSON. */
export function parseToolInput(text: string | undefined): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return text;
  }
}

export function applyDecision(
  { approval, ...part }: ToolPart,
  decision: EventOf<'approval.decided'>['decision'],
): ToolPart {
  // `approval-responded` is left to the page, for a decision that it has not sent.
  if (decision === 'approved' || decision === 'cancelled') return { ...part, state: 'input-available' } as ToolPart;
  return { ...part, state: 'output-denied', approval: { id: approval!.id, approved: false } } as ToolPart;
}

export function applyResult(
  part: ToolPart,
  { outcome, text }: { outcome: 'ok' | keyof typeof ERROR_TEXTS; text?: string },
): ToolPart {
  if (part.state === 'output-denied') return part;
  return (
    outcome === 'ok'
      ? { ...part, state: 'output-available', output: text ?? null }
      : { ...part, state: 'output-error', errorText: text ?? ERROR_TEXTS[outcome] }
  ) as ToolPart;
}
