// A message's private context is stored beside the log. The log and the state hold only references to it.
import type { ActiveMessage, SessionState } from '../state.js';
import { isSameAuthor, type Author } from './message.js';

export const MAX_PRIVATE_CONTEXT_BYTES = 16 * 1024;

/** One sender of some work, and where their context is stored. */
export interface ContextRef extends Author {
  /** The message that brought it. Absent if the sender has none. */
  messageId?: string;
  /** The `ParentLink.depth` of that message's session. Absent for an ordinary session. */
  depth?: number;
}

/** The names under which a session stores its private values. */
export const INSTRUCTIONS_FIELD = 'instructions';
export const getContextField = (messageId: string): string => `context:${messageId}`;

const toAuthor = ({ sender, route }: Author): Author => ({ sender, route: { channel: route?.channel } });

export const createContextRefs = ({ parent }: SessionState, message: Author & { id: string }): ContextRef[] => [
  { ...toAuthor(message), messageId: message.id, depth: parent?.depth },
];

/** One for each sender of the run, with their latest context. It is undefined if none of them has any. */
export function getRunContextRefs({ run, parent }: SessionState): ContextRef[] | undefined {
  if (!run || !(parent?.contextRefs ?? run.unanswered.some(({ contextRefs }) => contextRefs))) return undefined;
  // A task's result has the contexts from the task's start, which a person's message supersedes.
  const messages = run.unanswered.toSorted((a, b) => Number(!a.kind) - Number(!b.kind));
  const refs: ContextRef[] = [];
  for (const ref of [...(parent?.contextRefs ?? []), ...messages.flatMap(getMessageRefs)]) {
    const index = refs.findIndex((other) => isSameAuthor(other, ref));
    if (index < 0) refs.push(ref);
    else if (ref.messageId !== undefined) refs[index] = ref;
  }
  return refs;
}

/** An event that names no sender is on nobody's behalf. */
const getMessageRefs = (message: ActiveMessage): readonly ContextRef[] =>
  message.contextRefs ?? (message.kind && !message.sender ? [] : [toAuthor(message)]);

/** The fields of those `contextRefs` whose values this session stores, and not an ancestor. */
export const getOwnContextFields = (
  { parent }: SessionState,
  { contextRefs = [] }: Pick<ActiveMessage, 'contextRefs'>,
): string[] =>
  contextRefs.flatMap(({ messageId, depth }) =>
    messageId !== undefined && depth === parent?.depth ? getContextField(messageId) : [],
  );

/** The private values that the session's open work needs. The others are deleted. */
export function getPrivateFields(state: SessionState): Set<string> {
  const { run, waiting, scheduled = [], tasks = [] } = state;
  const referrers = [...(run?.unanswered ?? []), ...waiting, ...scheduled, ...tasks.map(({ origin }) => origin)];
  const fields = referrers.flatMap((referrer) => getOwnContextFields(state, referrer));
  return new Set(run?.hasInstructions ? [...fields, INSTRUCTIONS_FIELD] : fields);
}
