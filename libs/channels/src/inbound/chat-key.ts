import type { ChatAddress } from '../platforms/platform.js';

/** Names one chat or thread of a bot. */
export const getChatKey = ({ chat, thread }: ChatAddress): string =>
  thread === undefined ? chat : `${chat}:${thread}`;
