import { truncateText, isSameRoute, type Route } from './message.js';
import { isGrantSuperset, isSameGrant, type ToolGrant } from './tool-grant.js';

const MAX_QUOTE_CHARS = 160;
const MAX_QUOTES = 1000;

interface SummaryScope {
  route?: Route;
  tools?: ToolGrant;
}

/** Quotes of the messages that `drop: summarize` removed from the queue, for one route and one grant. */
export interface Summary extends SummaryScope {
  quotes: readonly string[];
  count: number;
}

export function addToSummary(
  summaries: readonly Summary[],
  { route, tools, text, sender }: SummaryScope & { text: string; sender?: string },
): Summary[] {
  const previous = summaries.find((summary) => isSameRoute(summary.route, route) && isSameGrant(summary.tools, tools));
  const quote = JSON.stringify({ from: sender, text: truncateText(text, MAX_QUOTE_CHARS) });
  const quotes = [...(previous?.quotes ?? []), quote].slice(0, MAX_QUOTES);
  const updated = { route, tools, quotes, count: (previous?.count ?? 0) + 1 };
  return [...summaries.filter((summary) => summary !== previous), updated];
}

export const isSummaryForRun = (run: SummaryScope, summary: Summary): boolean =>
  isSameRoute(summary.route, run.route) && isGrantSuperset(summary.tools, run.tools);

/** The one user message that represents everything summarized on the run's route. */
export function formatRunSummary(run: SummaryScope, summaries: readonly Summary[]): string | undefined {
  const runSummaries = summaries.filter((summary) => isSummaryForRun(run, summary));
  if (runSummaries.length === 0) return undefined;
  const lines = runSummaries.flatMap(({ quotes, count }) =>
    count > quotes.length ? [...quotes, `…and ${count - quotes.length} more.`] : quotes,
  );
  return ['The queue was full, so only the start of these earlier messages was kept:', ...lines].join('\n');
}
