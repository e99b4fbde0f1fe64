// The session that does a task's work.
import type { EventData, EventOf, SessionEvent, ToolCall } from '../events.js';
import { admitMessage } from '../messages/admit-message.js';
import type { Route, Sender } from '../messages/message.js';
import type { ContextRef } from '../messages/private-context.js';
import { RESERVED_ID_PREFIXES } from '../messages/reserved-ids.js';
import { isSilentReply } from '../messages/silent-reply.js';
import type { ToolGrant } from '../messages/tool-grant.js';
import type { SessionState, WaitingMessage } from '../state.js';
import type { TaskInput, TaskResult } from './background-task.js';

/** How many levels of children a session may have by delegation. */
export const MAX_DELEGATION_DEPTH = 3;
/** Not ":", which often ends an access key's prefix: "shop:" must not match a child of the session "shop". */
const KEY_SEPARATOR = '~task~';
const CHILD_KEY_PATTERN = new RegExp(String.raw`^(.+)${KEY_SEPARATOR}([0-9a-f]{10})$`, 's');

export interface ParentLink {
  taskId: string;
  /** 1 for the child of an ordinary session. */
  depth: number;
  /** For a tool's task: the call, and the parent's part of its context. */
  toolCall?: { call: ToolCall; senders: Sender[]; historyId: string; timeoutMs: number };
  /** Those of the run that started the task. */
  contextRefs?: readonly ContextRef[];
  /** The latest reply or tool result. It is the task's result once the session is idle. */
  result?: TaskResult;
  isReported?: true;
}

/** What a child inherits. */
export interface ChildStart {
  link: ParentLink;
  input: TaskInput;
  agent?: string;
  tenant?: string;
  sender?: Sender;
  route?: Route;
  tools: ToolGrant;
  agents?: readonly string[];
}

/** It starts with the parent's key, so the same access keys reach it. */
export const getChildKey = (parentKey: string, taskId: string): string => parentKey + KEY_SEPARATOR + taskId;

/** It is not stored, so that an imported log cannot name another session as its parent. */
export const getParentKey = (childKey: string): string => childKey.slice(0, childKey.lastIndexOf(KEY_SEPARATOR));

/** Returns undefined unless `key` has the form of a child's. */
export function parseChildKey(key: string): { parentKey: string; taskId: string } | undefined {
  const match = CHILD_KEY_PATTERN.exec(key);
  return match ? { parentKey: match[1]!, taskId: match[2]! } : undefined;
}

/** The key without its children's suffixes, of which a tool's call in the deepest child has the most. */
export function getRootKey(key: string, maxLevels = MAX_DELEGATION_DEPTH + 1): string {
  const child = maxLevels > 0 ? parseChildKey(key) : undefined;
  return child ? getRootKey(child.parentKey, maxLevels - 1) : key;
}

export const hasFinishedTask = ({ parent, run, waiting, tasks }: SessionState): boolean =>
  !!parent && !run && waiting.length === 0 && !tasks?.length;

/** Idempotent. */
export function startChild(state: SessionState, { link, input, ...inherited }: ChildStart): EventData[] {
  if (state.seq > 0) return [];
  const content =
    'agent' in input
      ? { text: input.text, agent: input.agent, tools: input.tools, mode: 'steer' as const, chainLength: 1 }
      : { text: input.call.name, task: { name: 'call' as const }, mode: 'followup' as const };
  const messageId = RESERVED_ID_PREFIXES.task + link.taskId;
  return [
    { type: 'session.linked', parent: link },
    { type: 'message.received', messageId, kind: 'event', commands: false, opensRun: true, ...inherited, ...content },
  ];
}

export type ChildMessage = Pick<WaitingMessage, 'id' | 'text' | 'sender' | 'tools' | 'agents'>;

/** It has no effect once the child has finished. */
export function steerChild(state: SessionState, message: ChildMessage): EventData[] {
  if (!state.parent || hasFinishedTask(state)) return [];
  const { id: messageId, ...content } = message;
  const { opensRun } = admitMessage(state, { id: messageId, mode: 'steer' });
  const route = state.latestRoute;
  return [
    {
      type: 'message.received',
      messageId,
      ...content,
      route,
      kind: 'event',
      commands: false,
      mode: 'steer',
      chainLength: 1,
      opensRun,
    },
  ];
}

/** Keeps the outcome of a child's latest step. */
export function evolveTaskResult({ parent, run }: SessionState, event: SessionEvent): ParentLink {
  const result = parent!.toolCall ? findToolResult(event) : findAgentResult(event, parent!, run?.task !== undefined);
  return result ? { ...parent!, result } : parent!;
}

const STOPPED: TaskResult = { outcome: 'aborted', text: 'Its session was stopped.' };

export const getTaskResult = ({ result = STOPPED }: ParentLink): TaskResult => result;

const findToolResult = (event: SessionEvent): TaskResult | undefined =>
  event.type === 'tool.finished' ? event.result : undefined;

function findAgentResult(event: SessionEvent, { result }: ParentLink, isCommandRun: boolean): TaskResult | undefined {
  if (isCommandRun) return undefined;
  if (event.type === 'assistant.message' && event.toolCalls.length === 0) {
    const hasAnswer = event.text.trim() !== '' && !isSilentReply(event.text);
    return hasAnswer ? { outcome: 'ok', text: event.text } : (result ?? { outcome: 'ok', text: '' });
  }
  return event.type === 'run.ended' ? describeRunEnd(event) : undefined;
}

function describeRunEnd({ outcome, reason = '' }: EventOf<'run.ended'>): TaskResult | undefined {
  if (outcome === 'completed') return undefined;
  return outcome === 'failed' ? { outcome: 'error', text: reason } : STOPPED;
}
