import type { SessionEvent, SessionInfo } from '#libs/client';
import { pluralize } from '#libs/session';
import { createClient, getSessionInfo, runRemoteCommand, type RemoteFlags } from '../remote.js';
import { quoteText, sanitizeLine, toSafeJson } from '../sanitize.js';
import { formatTimeline } from '../timeline/timeline.js';

export interface InspectFlags extends RemoteFlags {
  full?: boolean;
}

export const runInspectCommand = (key: string, { url, json, full }: InspectFlags): Promise<void> =>
  runRemoteCommand(async () => {
    const session = createClient(url).session(key);
    const info = await getSessionInfo(session);

    // Stop at `info.seq`, so that the events match `info` and the loop ends even if the session is busy.
    const events: SessionEvent[] = [];
    for await (const event of session.events()) if (events.push(event) === info.seq) break;

    if (json) return console.log(toSafeJson({ ...info, events }));
    console.log(formatHeading(info));
    for (const line of formatTimeline(events, { full })) console.log(line);
  });

function formatHeading(info: SessionInfo): string {
  const { key, state, paused, waiting, scheduled, schedules, tasks, approvals = [], settings, parentKey } = info;
  const details = [
    state,
    ...(paused ? ['paused'] : []),
    `${waiting.length} waiting`,
    ...(scheduled ? [pluralize(scheduled.length, 'scheduled message')] : []),
    ...(schedules ? [pluralize(schedules.length, 'schedule')] : []),
    ...(tasks ? [pluralize(tasks.length, 'task')] : []),
    ...approvals.map(({ name }) => `${sanitizeLine(name)} needs approval`),
    `mode ${settings.mode}`,
    ...(parentKey === undefined ? [] : [`child of ${quoteText(parentKey)}`]),
  ];
  return `Session ${quoteText(key)}: ${details.join(', ')}`;
}
