import type { EventOf, SessionEvent } from '#libs/session';

export const VIOLATIONS = [
  'lost',
  'twice',
  'out of order',
  'overlapping runs',
  'invalid history',
  'tool misrun',
  'stuck',
  'early',
  'wrong route',
  'wrong status',
  'wrong usage',
  'not isolated',
  'stream differs',
  'service error',
] as const;

export type Violation = [kind: (typeof VIOLATIONS)[number], detail: string];
export type Violations = Generator<Violation, void>;

export const filterEvents = <Type extends SessionEvent['type']>(log: SessionEvent[], type: Type) =>
  log.filter((event): event is EventOf<Type> => event.type === type);
