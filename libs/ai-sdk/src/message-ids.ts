// The ids by which a page knows messages. They are the same in a stream, in history pages and in every tab.
import { createRandomId } from '#libs/common/random-id';

const REWIND_SUFFIX_PATTERN = /~rewind-[0-9a-f]+$/;
const REPLY_SUFFIX = ':reply';
const STOP_PREFIX = 'stop-button:';

/** `useChat` keeps a message's id when it is edited, but a rewind needs a new one. */
export const createRewindId = (pageId: string): string => `${pageId}~rewind-${createRandomId()}`;

export const getPageId = (messageId: string): string => messageId.replace(REWIND_SUFFIX_PATTERN, '');

/** The id of the assistant message that follows a user message. */
export const getReplyId = (messageId: string): string => messageId + REPLY_SUFFIX;

/** The page id of the user message that a reply follows. */
export const getAnsweredId = (replyId: string): string => getPageId(replyId.slice(0, -REPLY_SUFFIX.length));

/** The id of an assistant message that follows no user message. */
export const getEventReplyId = (seq: number): string => getReplyId(`event-${seq}`);

/** The id of a `/stop` command that the user did not type, and so is not shown. */
export const createStopId = (): string => STOP_PREFIX + createRandomId();

export const isStopId = (messageId: string): boolean => messageId.startsWith(STOP_PREFIX);
