import type { Mode, SessionEvent } from '#libs/session';
import { quoteText } from '../sanitize.js';
import { EventFormatter } from '../timeline/event-formatter.js';

const MODE_DESCRIPTIONS: Record<Mode, string> = {
  steer: 'the tool finishes, then the same run takes in what was written (the default)',
  followup: 'each message waits, then gets a run of its own',
  collect: 'the messages wait, then share one run',
  interrupt: 'each message aborts the run and starts another, which still sees the earlier ones',
};

const TASK_HEADING = 'background: a slow tool runs as a task, the chat goes on, and the result arrives as an event';

const MODE_EVENT_TYPES = ['message.received', 'run.started', 'tool.started', 'tool.finished', 'messages.steered'];
const TASK_EVENT_TYPES = ['message.received', 'run.started', 'task.started', 'task.progressed'];

export const formatModeTimeline = (mode: Mode, log: SessionEvent[]): string =>
  formatDemoTimeline(`${mode}: ${MODE_DESCRIPTIONS[mode]}`, log, MODE_EVENT_TYPES);

export const formatTaskTimeline = (log: SessionEvent[]): string =>
  formatDemoTimeline(TASK_HEADING, log, TASK_EVENT_TYPES);

/** Summarizes `log`: `heading`, a line for each reply and each event of `shownTypes`, and the totals. */
function formatDemoTimeline(heading: string, log: SessionEvent[], shownTypes: string[]): string {
  const formatter = new EventFormatter(log, ({ kind, sender }) => kind ?? sender?.name ?? 'someone');
  const isShown = (event: SessionEvent): boolean =>
    event.type === 'message.settled'
      ? event.status !== 'answered'
      : shownTypes.includes(event.type) || formatter.isReply(event);

  const rows = log.filter(isShown).map((event) => {
    const { subject, action } = formatter.formatEvent(event);
    const seconds = ((event.at - log[0]!.at) / 1000).toFixed(2);
    const isQuoted = event.type === 'message.received' || event.type === 'task.progressed';
    return `  ${seconds.padStart(5)} s  ${subject.padEnd(6)} ${isQuoted ? quoteText(event.text) : action}`;
  });
  return [heading, ...rows, `  = ${formatter.formatTotals()}`].join('\n');
}
