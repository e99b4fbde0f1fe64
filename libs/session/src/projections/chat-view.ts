// What an end user may read of a session. An event type or a field is hidden unless it is listed here.
import type { StreamItem } from '../events.js';
import { parseChatCommand } from '../messages/chat-command.js';
import type { Message } from '../messages/message.js';
import { isSilentReply } from '../messages/silent-reply.js';
import type { TaskView } from './background-work-views.js';
import type { MessagePage, PageMessage, PageReply, PageUserMessage } from './message-page.js';
import type { SessionView } from './session-view.js';

/** `full` is everything that is stored, and `chat` is this file's projection of it. */
export const VIEW_NAMES = ['chat', 'full'] as const;
export type ViewName = (typeof VIEW_NAMES)[number];

/** `true` copies a primitive, or an array of them. An object, or an array of them, needs its own allow-list. */
type AllowList<Value> = Value extends readonly (infer Element)[]
  ? AllowList<Element>
  : Value extends string | number | boolean
    ? true
    : { readonly [Field in keyof Value]?: AllowList<NonNullable<Value[Field]>> };

type Projected<Value, Fields> = Fields extends true
  ? Value
  : Value extends readonly (infer Element)[]
    ? Projected<Element, Fields>[]
    : Value extends object
      ? { [Field in keyof Value as Field & keyof Fields]: Projected<Value[Field], Fields[Field & keyof Fields]> }
      : Value;

type ItemOf<Type extends StreamItem['type']> = StreamItem & { type: Type };

interface UntypedAllowList {
  readonly [field: string]: true | UntypedAllowList;
}

const REQUEST_SELECTOR_PATTERN = /^(#?\d+|all)$/i;

const SENDER = { id: true, name: true, role: true } as const;
const QUOTE_AUTHOR = { id: true, name: true } as const;
const ROUTE = { channel: true, account: true, chat: true, thread: true } as const;
const SETTINGS = { mode: true, debounceMs: true, cap: true, drop: true } as const;
const ATTACHMENT = { id: true, name: true, mediaType: true, size: true } as const;
const EVENT = { seq: true, type: true, at: true } as const;
const RUN_EVENT = { ...EVENT, runId: true } as const;
const CALL_EVENT = { ...RUN_EVENT, callId: true, name: true } as const;
const MESSAGE_CONTENT = {
  text: true,
  mode: true,
  sender: SENDER,
  route: ROUTE,
  commands: true,
  retryOf: true,
  replaces: true,
  kind: true,
  wake: true,
  scheduledAt: true,
  taskId: true,
  replyTo: { id: true, text: true, sender: QUOTE_AUTHOR },
  forwardedFrom: QUOTE_AUTHOR,
  sentAt: true,
  transcript: true,
  attachments: ATTACHMENT,
} as const;

const FIELDS_BY_TYPE = {
  'message.received': { ...EVENT, ...MESSAGE_CONTENT, messageId: true, held: true },
  'message.edited': { ...EVENT, messageId: true, text: true, kind: true },
  'message.transcribed': { ...EVENT, messageId: true, transcript: true, kind: true },
  'transcription.delayed': { ...EVENT, messageId: true, until: true },
  'message.settled': { ...EVENT, messageId: true, status: true, replySeq: true, notice: true, code: true },
  'messages.steered': { ...RUN_EVENT, messageIds: true },
  'run.started': { ...RUN_EVENT, messageIds: true, route: ROUTE },
  'run.aborting': { ...RUN_EVENT, reason: true },
  'run.delayed': { ...RUN_EVENT, reason: true, until: true },
  'run.ended': { ...RUN_EVENT, outcome: true, partialText: true },
  'turn.ended': RUN_EVENT,
  'assistant.message': { ...RUN_EVENT, text: true, toolCalls: { id: true, name: true }, attachments: ATTACHMENT },
  'tool.started': CALL_EVENT,
  'tool.finished': { ...CALL_EVENT, result: { outcome: true } },
  'approval.requested': { ...CALL_EVENT, taskId: true, expiresAt: true, route: ROUTE },
  'approval.decided': { ...CALL_EVENT, taskId: true, request: true, decision: true },
  'operator.replied': { ...EVENT, text: true, messageIds: true, sender: SENDER, route: ROUTE },
  'session.paused': EVENT,
  'session.resumed': EVENT,
  'session.stopped': EVENT,
  'history.cleared': EVENT,
  'history.rewound': { ...EVENT, messageId: true, fromSeq: true, messageIds: true },
  'message.due': {
    ...EVENT,
    message: { id: true, text: true, mode: true, kind: true, sender: SENDER, attachments: ATTACHMENT },
  },
  'task.started': { ...CALL_EVENT, taskId: true },
  'task.progressed': { ...EVENT, taskId: true, text: true },
  'task.ended': { ...EVENT, taskId: true, outcome: true },
  'settings.changed': { ...EVENT, settings: SETTINGS },
  delta: { type: true, runId: true, attempt: true, offset: true, text: true },
} as const satisfies { [Type in StreamItem['type']]?: AllowList<ItemOf<Type>> };

const MESSAGE_FIELDS = {
  ...MESSAGE_CONTENT,
  id: true,
  seq: true,
  status: true,
  reply: { text: true, attachments: ATTACHMENT },
  notice: { text: true, code: true },
  duplicate: true,
} as const satisfies AllowList<Message>;

const PAGE_USER_MESSAGE_FIELDS = {
  ...MESSAGE_FIELDS,
  role: true,
  at: true,
  edited: true,
  startedSeq: true,
  steeredSeq: true,
} as const satisfies AllowList<PageUserMessage & Message>;

const PAGE_REPLY_FIELDS = {
  role: true,
  seq: true,
  at: true,
  text: true,
  runId: true,
  sender: SENDER,
  route: ROUTE,
  attachments: ATTACHMENT,
  partial: true,
} as const satisfies AllowList<PageReply>;

const TASK_FIELDS = {
  id: true,
  name: true,
  status: true,
  startedAt: true,
  progress: true,
  sender: SENDER,
  route: ROUTE,
} as const;

const SESSION_FIELDS = {
  key: true,
  seq: true,
  state: true,
  settings: SETTINGS,
  waiting: MESSAGE_FIELDS,
  scheduled: MESSAGE_FIELDS,
  tasks: TASK_FIELDS,
  approvals: { seq: true, callId: true, name: true, expiresAt: true },
  delay: { reason: true, since: true },
  paused: true,
  agent: true,
} as const satisfies AllowList<SessionView>;

type ChatItemType = keyof typeof FIELDS_BY_TYPE;

export type ChatStreamItem = {
  [Type in ChatItemType]: Projected<ItemOf<Type>, (typeof FIELDS_BY_TYPE)[Type]>;
}[ChatItemType];
export type ChatEvent = Exclude<ChatStreamItem, { type: 'delta' }>;
export type ChatMessage = Projected<Message, typeof MESSAGE_FIELDS>;
export type ChatTask = Projected<TaskView, typeof TASK_FIELDS>;
export type ChatSession = Projected<SessionView, typeof SESSION_FIELDS>;

/** The only entry of a page whose events are all hidden, so that its reader continues after `seq`. It is never stored. */
export interface SkippedEvents {
  type: 'events.skipped';
  seq: number;
  at: number;
}

/** Omits the items of a hidden type, which leaves gaps in `seq`. */
export function projectChatItems<Item extends StreamItem>(
  items: readonly Item[],
): Extract<ChatStreamItem, { type: Item['type'] }>[] {
  return items
    .filter(({ type }) => Object.hasOwn(FIELDS_BY_TYPE, type))
    .map((item: StreamItem) => pickFields(redactItem(item), FIELDS_BY_TYPE[item.type as ChatItemType])) as Extract<
    ChatStreamItem,
    { type: Item['type'] }
  >[];
}

export function projectChatMessage(message: Message): ChatMessage {
  const { text = '', attachments } = message.reply ?? {};
  const reply = isSilentReply(text) ? attachments && { text: '', attachments } : message.reply;
  return pickFields({ ...redactMessage(message), reply }, MESSAGE_FIELDS) as ChatMessage;
}

export const projectChatPage = (page: MessagePage): MessagePage => ({
  ...page,
  messages: page.messages.map((message) =>
    message.role === 'user'
      ? pickFields(redactMessage(message), PAGE_USER_MESSAGE_FIELDS)
      : pickFields(message, PAGE_REPLY_FIELDS),
  ) as PageMessage[],
});

export function projectChatSession(session: SessionView): ChatSession {
  const [waiting, scheduled] = [session.waiting, session.scheduled].map((messages) => messages?.map(redactMessage));
  return pickFields({ ...session, waiting, scheduled }, SESSION_FIELDS) as ChatSession;
}

export const projectChatTask = (task: TaskView): ChatTask => pickFields(task, TASK_FIELDS) as ChatTask;

function redactItem(item: StreamItem): StreamItem {
  if (item.type === 'message.received') return redactMessage(item);
  if (item.type === 'message.due') return { ...item, message: redactMessage(item.message) };
  if (item.type === 'message.edited' && item.kind) return { ...item, text: '' };
  if (item.type === 'message.transcribed' && item.kind) return { ...item, transcript: '' };
  return item.type === 'assistant.message' && isSilentReply(item.text) ? { ...item, text: '' } : item;
}

/** An event is written for the agent, and may hold a tool's result. */
const redactMessage = <Content extends Pick<Message, 'text' | 'kind'> & { commands?: boolean }>(
  message: Content,
): Content =>
  message.kind === 'event'
    ? { ...message, text: '', attachments: undefined, transcript: undefined, replyTo: undefined }
    : removeDecisionReason(message);

function pickFields(value: unknown, fields: true | UntypedAllowList): unknown {
  if (fields === true) return value;
  if (Array.isArray(value)) return value.map((element) => pickFields(element, fields));
  const picked: Record<string, unknown> = {};
  for (const [field, nestedFields] of Object.entries(fields)) {
    const fieldValue = (value as Record<string, unknown> | null)?.[field];
    if (fieldValue !== undefined) picked[field] = pickFields(fieldValue, nestedFields);
  }
  return picked;
}

/** `/deny 7 REASON` has the decider's reason in the text of a message. In `/deny REASON`, it is parsed as the selector. */
function removeDecisionReason<Content extends { text: string; commands?: boolean }>(message: Content): Content {
  const command = message.commands === false ? undefined : parseChatCommand(message.text);
  if (command?.name !== 'approve' || !command.selector) return message;
  const keptWordCount = REQUEST_SELECTOR_PATTERN.test(command.selector) ? 2 : 1;
  return { ...message, text: message.text.trim().split(/\s+/, keptWordCount).join(' ') };
}
