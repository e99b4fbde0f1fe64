import { truncateText, type SessionEvent } from '#libs/session';
import { quoteText, sanitizeLine } from '../sanitize.js';
import { EventFormatter, type FormattedEvent } from './event-formatter.js';

const MAX_QUOTE_CHARS = 120;

/** Yields a line for each event, grouped by date, and then the totals. Quotes are truncated unless `full` is set. */
export function* formatTimeline(log: SessionEvent[], { full = false } = {}): Generator<string> {
  const formatter = new EventFormatter(log, (_message, messageNumber) => `#${messageNumber}`);
  const seqWidth = String(log.at(-1)?.seq).length;
  let previousDate: string | undefined;
  for (const event of log) {
    const [date, time] = new Date(event.at).toISOString().split(/T|Z/);
    if (date !== previousDate) yield `${date} (UTC)`;
    previousDate = date;
    const line = formatLine(formatter.formatEvent(event), full ? Infinity : MAX_QUOTE_CHARS);
    yield `  ${String(event.seq).padStart(seqWidth)}  ${time}  ${line}`;
  }
  yield `= ${formatter.formatTotals()}`;
}

function formatLine({ subject, action, details = [], quote }: FormattedEvent, maxQuoteChars: number): string {
  const detailText = details.filter(Boolean).join(', ');
  const line = sanitizeLine(`${subject.padEnd(8)} ${action}${detailText && ` (${detailText})`}`);
  return quote === undefined ? line : `${line}: ${quoteText(truncateText(quote, maxQuoteChars))}`;
}
