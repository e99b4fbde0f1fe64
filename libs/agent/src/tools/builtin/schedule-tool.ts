import { DUE_TIME_FORMAT, findCronProblem, getNextOccurrence, parseDueTime, parseTimeZone } from '#libs/common';
import type { AgentConfig } from '#libs/config';
import { CommandRejectedError, MAX_SCHEDULE_TEXT_CHARS, type Recurrence } from '#libs/session';
import { createShortId, requireArgument, type BuiltinTool } from './builtin-tool.js';

/** Without a field for seconds, a reminder repeats at most once a minute. */
const CRON_FIELD_COUNT = 5;

interface ScheduleArguments {
  action: 'set' | 'list' | 'cancel';
  text?: string;
  at?: string;
  cron?: string;
  timeZone?: string;
  id?: string;
}

export const createScheduleTool = ({ runtime }: AgentConfig): BuiltinTool<ScheduleArguments> => ({
  name: 'schedule',
  description:
    "Sets, lists or cancels reminders. When one is due, its text arrives in this conversation as an event. Each message's header has the current time in UTC. If you do not know the user's time zone, ask.",
  parameters: {
    type: 'object',
    required: ['action'],
    additionalProperties: false,
    properties: {
      action: { type: 'string', enum: ['set', 'list', 'cancel'] },
      text: { type: 'string', maxLength: MAX_SCHEDULE_TEXT_CHARS, description: 'For set: what you should do then.' },
      at: { type: 'string', description: 'For set, once: ISO 8601 with an offset.' },
      cron: { type: 'string', maxLength: 256, description: 'For set, repeating: a cron expression of five fields.' },
      timeZone: { type: 'string', description: 'With cron: an IANA time zone, such as Europe/Berlin.' },
      id: { type: 'string', description: "For cancel: the reminder's id." },
    },
  },
  createAction(args) {
    if (args.action === 'list') return { type: 'listSchedules' };
    if (args.action === 'cancel') return { type: 'deleteSchedule', scheduleId: requireArgument(args.id, 'id').trim() };
    const text = requireArgument(args.text, 'text');
    const schedule = { id: createShortId(), text, ...parseTiming(args) };
    return { type: 'saveSchedule', schedule, withoutShell: !runtime.workspace || undefined };
  },
});

function parseTiming({ at, cron, timeZone }: ScheduleArguments): Partial<Recurrence> & { nextAt: number } {
  if (!at === !cron) throwInvalid('Give either "at" or "cron".');
  if (cron) return parseRecurrence(cron.trim(), requireArgument(timeZone, 'timeZone'));
  const nextAt = parseDueTime(at) ?? throwInvalid(`"at" must be ${DUE_TIME_FORMAT}.`);
  return nextAt > Date.now() ? { nextAt } : throwInvalid(`"at" has passed. It is now ${new Date().toISOString()}.`);
}

function parseRecurrence(cron: string, zoneText: string): Recurrence & { nextAt: number } {
  const problem = cron.split(/\s+/).length !== CRON_FIELD_COUNT ? 'expected five fields' : findCronProblem(cron);
  if (problem) throwInvalid(`"cron" is invalid: ${problem}.`);
  const timeZone = parseTimeZone(zoneText) ?? throwInvalid('"timeZone" must be an IANA time zone.');
  return { cron, timeZone, nextAt: getNextOccurrence({ cron, timeZone }, Date.now())! };
}

function throwInvalid(message: string): never {
  throw new CommandRejectedError('invalid', message);
}
