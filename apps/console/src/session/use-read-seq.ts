import { createContext } from 'preact';
import { useContext, useLayoutEffect, useRef } from 'preact/hooks';
import { isSameRoute, type Route, type SessionState } from '#libs/session';

/** A message counts as read once the chat has shown its current text for this long. */
const MIN_READING_TIME_MS = 1000;

/** False while the chat is scrolled back or filtered, when a new message is out of view. */
export const IsChatEndVisible = createContext(true);

/** Returns a function that gives the `seq` up to which the operator has read the messages that wait on `route`. */
export function useReadSeq(state: SessionState): (route?: Route) => number {
  const isChatEndVisible = useContext(IsChatEndVisible);
  const readState = useRef(state);
  useLayoutEffect(() => {
    if (isChatEndVisible) setTimeout(() => (readState.current = state), MIN_READING_TIME_MS);
  }, [state, isChatEndVisible]);

  return (route) => {
    const readTexts = new Map(readState.current.waiting.map(({ id, text }) => [id, text]));
    // An edit or a transcript changes a message's text, but not its `seq`.
    const unreadMessages = state.waiting.filter(
      (message) => isSameRoute(message.route, route) && readTexts.get(message.id) !== message.text,
    );
    return Math.min(readState.current.seq, ...unreadMessages.map(({ seq }) => seq - 1));
  };
}
