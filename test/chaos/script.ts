// Generates the user actions of a session, deterministically from the seed.
import type { Route } from '#libs/session';
import { expandWeights, type Random } from './random.ts';
import { CRON_PERIOD_MS, REFUSED_TEXT, type MessagePayload, type SessionRecord } from './records.ts';

const MODES = expandWeights({ steer: 6, followup: 4, collect: 5, interrupt: 1 });
const SENDERS = ['one', 'two', 'three'];
const ROUTES: Route[] = [
  { channel: 'web', chat: 'a' },
  { channel: 'webhook', chat: 'a', thread: '7' },
  { channel: 'app', chat: 'b' },
];
const COMMANDS = [
  '/status',
  '/stop',
  '/new',
  '/compact',
  '/queue',
  '/queue collect debounce:100',
  '/queue followup',
  '/queue cap:3 drop:old',
  '/queue cap:3 drop:summarize',
  '/queue reset',
];
const MAX_SCHEDULED_DELAY_MS = 3000;
const NEXT_ACTIONS = expandWeights({ none: 42, repeat: 2, race: 2, edit: 2, withdraw: 2 });

export interface ScriptStep {
  post: MessagePayload;
  /** Its `scheduledAt` is this long after its first post. */
  delayMs?: number;
  pauseMs: number;
  /** `repeat` posts the message again after its acknowledgement; `race` posts it twice concurrently. */
  nextAction: (typeof NEXT_ACTIONS)[number];
}

/** Returns `messageCount` steps, grouped into bursts. */
export function generateScript({ key, kind }: SessionRecord, messageCount: number, random: Random): ScriptStep[][] {
  const routes = ROUTES.slice(0, random.nextInteger(1, ROUTES.length));
  const steps = Array.from({ length: messageCount }, (_, index): ScriptStep => {
    const sender = { id: `${key}-${random.pickItem(SENDERS)}` };
    const post: MessagePayload = {
      id: `m${index}`,
      sender,
      route: random.pickItem(routes),
      ...generateContent(`${key} message ${index}.`, random),
    };
    // Codex's own compaction is opaque, so the checker could not follow the history after it.
    if (kind === 'codex' && post.text === '/compact') post.text = '/status';
    if (kind !== 'codex' && !post.text.startsWith('/') && random.nextBoolean(0.002)) post.text += ` ${REFUSED_TEXT}`;
    const isCommand = post.text.startsWith('/');
    if (!isCommand) addEventFields(post, random);
    const delayMs = !isCommand && random.nextBoolean(0.04) ? random.nextInteger(1, MAX_SCHEDULED_DELAY_MS) : undefined;
    const nextAction = random.pickItem(NEXT_ACTIONS);
    const cannotEdit = nextAction === 'edit' && isCommand;
    return { post, delayMs, pauseMs: random.nextInteger(0, 120), nextAction: cannotEdit ? 'none' : nextAction };
  });
  const bursts: ScriptStep[][] = [];
  while (steps.length > 0) bursts.push(steps.splice(0, random.nextInteger(1, 5)));
  return bursts;
}

/** A cron schedule on the route that is delivered to the webhook. */
export const generateSchedule = ({ key }: SessionRecord) => ({
  cron: `*/${CRON_PERIOD_MS / 1000} * * * * *`,
  text: `${key} occurrence.`,
  route: ROUTES[1],
});

function addEventFields(post: MessagePayload, random: Random): void {
  if (random.nextBoolean(0.03)) post.wake = false;
  if (random.nextBoolean(0.08)) post.kind = 'event';
  if (post.kind && random.nextBoolean(0.3)) delete post.route;
}

function generateContent(text: string, random: Random): Pick<MessagePayload, 'text' | 'mode'> {
  if (random.nextBoolean(0.05)) return { text: random.pickItem(COMMANDS) };
  if (random.nextBoolean(0.02)) return { text: `/steer ${text}` };
  return random.nextBoolean(0.2) ? { text } : { text, mode: random.pickItem(MODES) };
}
