import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { RunState } from '#libs/session';
import { formatAuthor, formatCount } from '../format.js';
import { useNow } from '../hooks.js';
import { describeDelay } from '../model/descriptions.js';
import { getItemId, type TimelineItem } from '../model/timeline-items.js';
import { EmptyState } from '../ui/notices.js';
import { ChatEntry } from './chat-entry.js';
import type { Selection } from './selection.js';
import { useChatScroll } from './use-chat-scroll.js';
import { IsChatEndVisible } from './use-read-seq.js';
import type { FollowedLog } from './use-session-log.js';

const PAGE_SIZE = 50;

interface Props extends Selection, Pick<FollowedLog, 'log' | 'loadEarlierEvents'> {
  placeholder: ComponentChildren;
  composer: ComponentChildren;
}

export function Chat({ log, loadEarlierEvents, placeholder, composer, ...selection }: Props): VNode {
  const [search, setSearch] = useState('');
  const [minVisibleCount, setMinVisibleCount] = useState(PAGE_SIZE);
  const firstVisibleSeq = useRef(Infinity);
  const { ref, isFollowing, scrollToEnd, onScroll } = useChatScroll(() => firstVisibleSeq.current);
  const query = search.trim().toLowerCase();
  const entries = log.timeline.items.filter(query ? (item) => isMatch(item, query) : isInChat);
  // While the user reads earlier entries, a new one must not displace the first.
  const visibleEntries = entries.filter(
    ({ seq }, index) => index >= entries.length - minVisibleCount || (!isFollowing && seq >= firstVisibleSeq.current),
  );
  firstVisibleSeq.current = visibleEntries[0]?.seq ?? Infinity;

  const { earlierEventCount, isLoaded } = log;
  const needsEarlierEvents = isLoaded && earlierEventCount > 0 && (query !== '' || entries.length < minVisibleCount);
  useEffect(() => {
    if (needsEarlierEvents) loadEarlierEvents();
  }, [needsEarlierEvents, earlierEventCount, minVisibleCount, query]);

  function showLatest(newSearch = ''): void {
    setSearch(newSearch);
    setMinVisibleCount(PAGE_SIZE);
    firstVisibleSeq.current = Infinity;
    scrollToEnd();
  }

  return (
    <section class="card chat" aria-label="Chat">
      <footer onSubmit={() => showLatest()}>
        <IsChatEndVisible.Provider value={isFollowing && !query}>{composer}</IsChatEndVisible.Provider>
      </footer>
      <header>
        <h2>Chat</h2>
        {!isFollowing && (
          <button class="link" onClick={scrollToEnd}>
            Go to the end
          </button>
        )}
        <input
          type="search"
          aria-label="Find a message"
          placeholder="Find by text, sender or id"
          value={search}
          onInput={(event) => showLatest(event.currentTarget.value)}
        />
      </header>
      <div class="entries" ref={ref} onScroll={onScroll}>
        {(entries.length > visibleEntries.length || (isLoaded && earlierEventCount > 0 && !query)) && (
          <button class="ghost show-more" onClick={() => setMinVisibleCount(visibleEntries.length + 2 * PAGE_SIZE)}>
            Show earlier
          </button>
        )}
        <div role="log">
          {visibleEntries.map((item) => (
            <ChatEntry key={getItemId(item)} log={log} item={item} {...selection} />
          ))}
        </div>
        {!query && log.state.run?.delay?.until && <DelayNotice run={log.state.run} />}
        {!query && (isLoaded ? placeholder : <EmptyState title="Loading…" />)}
        {query && needsEarlierEvents && (
          <EmptyState title={`Searching ${formatCount(earlierEventCount, 'earlier event')}…`} />
        )}
        {query && !needsEarlierEvents && entries.length === 0 && (
          <EmptyState title="No message matches">Try fewer words.</EmptyState>
        )}
      </div>
    </section>
  );
}

const DelayNotice = ({ run }: { run: RunState }): VNode => (
  <p class="delay-notice">{describeDelay(run, useNow(100))}</p>
);

function isInChat(item: TimelineItem): boolean {
  if (item.kind === 'model')
    return !item.to || Boolean(item.response?.attachments ?? item.response?.text ?? item.partialText);
  if (item.kind === 'delivery') return item.status !== 'delivered';
  return item.kind !== 'run' && item.kind !== 'boundary';
}

const isMatch = (item: TimelineItem, query: string): boolean =>
  getSearchableTexts(item).some((text) => text?.toLowerCase().includes(query));

function getSearchableTexts(item: TimelineItem): (string | undefined)[] {
  if (item.kind === 'model') return [item.response?.text ?? item.partialText];
  if (item.kind === 'reply') return [item.reply.text];
  if (item.kind !== 'message') return [];
  const { messageId, sender } = item.received;
  return [item.text, messageId, sender?.id, sender?.name, formatAuthor(item.received)];
}
