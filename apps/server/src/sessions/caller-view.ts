// Every response that carries a session's data passes through one of these.
import {
  projectChatItems,
  projectChatMessage,
  projectChatPage,
  projectChatSession,
  projectChatTask,
  type ChatTask,
  type TaskView,
  type ChatMessage,
  type ChatSession,
  type ChatStreamItem,
  type Message,
  type MessagePage,
  type SessionView,
  type StreamItem,
} from '#libs/session';
import { hasFullView, type Caller } from '../auth/caller.js';

export function projectItems<Item extends StreamItem>(
  caller: Caller,
  items: Item[],
): (Item | Extract<ChatStreamItem, { type: Item['type'] }>)[] {
  return hasFullView(caller) ? items : projectChatItems(items);
}

export function projectMessage(caller: Caller, message: Message): Message | ChatMessage {
  return hasFullView(caller) ? message : projectChatMessage(message);
}

export function projectPage(caller: Caller, page: MessagePage): MessagePage {
  return hasFullView(caller) ? page : projectChatPage(page);
}

export function projectSession(caller: Caller, session: SessionView): SessionView | ChatSession {
  return hasFullView(caller) ? session : projectChatSession(session);
}

export function projectTask(caller: Caller, task: TaskView): TaskView | ChatTask {
  return hasFullView(caller) ? task : projectChatTask(task);
}
