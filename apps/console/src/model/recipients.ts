import { findAddress, type Route, type Sender } from '#libs/session';
import { OPERATOR } from '../api-client.js';
import { formatRoute, formatSender } from '../format.js';
import type { SessionLog } from './session-log.js';

/** A route to which an operator can write. */
export interface Recipient {
  id: string;
  route: Route;
  label: string;
  /** Whether a bot or a webhook delivers to the route. */
  isDeliverable: boolean;
}

const getRouteId = ({ channel, account, chat, thread }: Route = {}): string =>
  JSON.stringify([channel, account, chat, thread]);

/** Its route is empty, because the server would infer a missing one. */
export const NO_ROUTE: Recipient = { id: getRouteId(), route: {}, label: 'No route', isDeliverable: false };

/** The routes of the state and of the loaded messages, sorted by id. `NO_ROUTE` is included if a message waits on it. */
export function listRecipients({ state, timeline }: SessionLog): Recipient[] {
  const waiting = state.waiting.filter(({ kind, task }) => !kind && !task);
  const waitingByRouteId = Map.groupBy(waiting, ({ route }) => getRouteId(route));
  const origins: { route?: Route; sender?: Sender }[] = [
    { route: state.lastRoute },
    { route: state.latestRoute },
    ...(state.outbox?.addresses ?? []),
    ...timeline.messages
      .values()
      .map(({ received }) => received)
      .filter(({ kind, sender }) => !kind && sender?.id !== OPERATOR.id),
  ].filter(({ route }) => getRouteId(route) !== NO_ROUTE.id);
  const latestOrigins = new Map([...origins, ...waiting].map((origin) => [getRouteId(origin.route), origin]));

  return [...latestOrigins.keys()].sort().map((id) => {
    const { route = {}, sender } = latestOrigins.get(id)!;
    const waitingCount = waitingByRouteId.get(id)?.length;
    const label = [
      sender && formatSender(sender),
      formatRoute(route) || NO_ROUTE.label,
      waitingCount && `${waitingCount} waiting`,
    ];
    return {
      id,
      route,
      label: label.filter(Boolean).join(' · '),
      isDeliverable: findAddress(state, route) !== undefined,
    };
  });
}
