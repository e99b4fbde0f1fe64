import type { VNode } from 'preact';
import { createTaskView } from '#libs/session';
import { formatAuthor, formatDateTime, formatRecurrence } from '../format.js';
import type { SessionLog } from '../model/session-log.js';
import { getSessionLink } from '../routes.js';
import { Tag } from '../ui/notices.js';
import { EntryList, ListEntry } from './entry-list.js';

/** The session's tasks, scheduled messages and schedules. */
export function BackgroundList({ log: { session, state } }: { log: SessionLog }): VNode {
  const { scheduled = [], schedules = [] } = state;
  const tasks = state.tasks?.map((task) => createTaskView(session.key, task)) ?? [];
  const entries = [
    ...tasks.map(({ id, name, agent, status, progress, startedAt, sessionKey }) => (
      <ListEntry
        key={`task ${id}`}
        title={<a href={getSessionLink(sessionKey)}>{agent ? `Agent ${agent}` : name}</a>}
        tag={<Tag tone={status} />}
        text={progress}
        detail={`Task ${id}, since ${formatDateTime(startedAt)}`}
        actionLabel="Cancel"
        onAction={() => session.cancelTask(id)}
      />
    )),
    ...scheduled.map((message) => (
      <ListEntry
        key={`message ${message.id}`}
        title={formatAuthor(message)}
        tag={<Tag tone="scheduled" />}
        text={message.text}
        detail={`Due ${formatDateTime(message.scheduledAt!)}`}
        actionLabel="Withdraw"
        onAction={() => session.withdraw(message.id)}
      />
    )),
    ...schedules.map((schedule) => (
      <ListEntry
        key={`schedule ${schedule.id}`}
        title={schedule.id}
        tag={<Tag tone="scheduled">schedule</Tag>}
        text={schedule.text}
        detail={`${formatRecurrence(schedule)}, due ${formatDateTime(schedule.nextAt)}`}
        actionLabel="Delete"
        onAction={() => session.deleteSchedule(schedule.id)}
      />
    )),
  ];
  return <EntryList title="Background" entries={entries} />;
}
