import { pluralize, type Message, type Recurrence, type Route, type Sender, type Usage } from '#libs/session';

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const SIZE_FORMAT = new Intl.NumberFormat(undefined, { style: 'unit', unit: 'kilobyte', maximumFractionDigits: 0 });

export const formatTime = (timestamp: number): string => TIME_FORMAT.format(timestamp);
export const formatDateTime = (timestamp: number): string => DATE_TIME_FORMAT.format(timestamp);
export const formatSize = (bytes: number): string => SIZE_FORMAT.format(Math.ceil(bytes / 1000));
export const formatCount = (value: number, noun: string): string =>
  pluralize(value, noun, () => value.toLocaleString());

export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

export function formatElapsedTime(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

export const formatSender = (sender?: Sender): string => sender?.name || sender?.id || 'Anonymous';

/** An event's `sender` is whom it runs for, and not its author. */
export function formatAuthor(message: Pick<Message, 'sender' | 'kind' | 'scheduleId' | 'taskId'>): string {
  const { sender, kind, scheduleId, taskId } = message;
  if (!kind) return formatSender(sender);
  if (scheduleId !== undefined) return `Schedule ${scheduleId}`;
  return taskId === undefined ? 'System' : `Task ${taskId}`;
}

export const formatRecurrence = ({ cron, timeZone }: Partial<Recurrence>): string =>
  cron ? `${cron} (${timeZone})` : 'Once';

export const formatRoute = ({ channel, account, chat, thread }: Route = {}): string =>
  [channel, account, chat, thread].filter(Boolean).join(' / ');

export const formatUsage = (usage?: Usage): string | undefined =>
  usage && `${usage.inputTokens.toLocaleString()} in, ${usage.outputTokens.toLocaleString()} out`;

export const formatAgainstLimit = (value: number, limit?: number): string =>
  limit === undefined ? value.toLocaleString() : `${value.toLocaleString()} of ${limit.toLocaleString()}`;
