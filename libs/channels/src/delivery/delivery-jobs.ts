import { hash } from 'node:crypto';
import {
  getDueDeliveries,
  getTenant,
  isChatOutlet,
  type Address,
  type Delivery,
  type SessionState,
} from '#libs/session';

/** What Bull Board shows. It contains no message text, because a failed job outlives its session. */
export interface DeliveryJobData extends Address {
  session: string;
  /** Absent on a `typing` job. */
  tenant?: string;
  /** The delivery to send. */
  seq?: number;
  /** The `delivery.failed` event that the job failed with. If the job then runs again, it was retried manually. */
  failureSeq?: number;
  /** For `typing`: the owner of the run to show. */
  owner?: string;
}

export interface DeliveryJob {
  id: string;
  name: Delivery['kind'] | 'typing';
  data: DeliveryJobData;
  /** The delivery was given up and retried, so BullMQ may still hold a failed job with this id. */
  isRetry?: true;
}

const hashFields = (...fields: (string | number)[]): string => hash('sha1', JSON.stringify(fields), 'base64url');

/** `at` distinguishes two sessions that had the same key at different times. */
export const getDeliveryId = (session: string, { seq, at }: Delivery): string => `msg_${hashFields(session, seq, at)}`;

/** The jobs that a session in this state should have. */
export function getDeliveryJobs(session: string, state: SessionState): DeliveryJob[] {
  const jobs = getDueDeliveries(state).map((delivery): DeliveryJob => {
    const { kind, seq, via, route, at, since } = delivery;
    return {
      id: getDeliveryId(session, delivery),
      name: kind,
      data: { session, tenant: getTenant(state), via, route, seq },
      isRetry: since !== at || undefined,
    };
  });
  const { owner, via, route } = state.run ?? {};
  if (owner && via && isChatOutlet(via)) {
    jobs.push({
      id: `typing_${hashFields(session, owner)}`,
      name: 'typing',
      data: { session, via, route: route!, owner },
    });
  }
  return jobs;
}
