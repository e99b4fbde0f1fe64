import { useMemo, useRef } from 'preact/hooks';
import { useForceUpdate } from '../hooks.js';
import { listRecipients, NO_ROUTE, type Recipient } from '../model/recipients.js';
import type { SessionLog } from '../model/session-log.js';

interface RecipientSelection {
  recipients: Recipient[];
  recipient?: Recipient;
  selectRecipient: (id: string) => void;
}

/** A pause or a resume resets the selection. In between, only `selectRecipient` changes it. */
export function useRecipient(log: SessionLog): RecipientSelection {
  const isPaused = log.state.paused !== undefined;
  const forceUpdate = useForceUpdate();
  const knownRecipients = useMemo(() => listRecipients(log), [log.state, log.timeline]);
  const selection = useRef<{ isPaused?: boolean; recipient?: Recipient }>({});
  if (selection.current.isPaused !== isPaused)
    selection.current = { isPaused, recipient: isPaused ? findSoleRecipient(knownRecipients) : NO_ROUTE };
  const selected = selection.current.recipient;

  const recipientsById = new Map(
    (isPaused ? knownRecipients : [NO_ROUTE, ...knownRecipients.filter(({ id }) => id !== NO_ROUTE.id)]).map((item) => [
      item.id,
      item,
    ]),
  );
  if (selected && !recipientsById.has(selected.id)) recipientsById.set(selected.id, selected);
  return {
    recipients: [...recipientsById.values()],
    recipient: selected && recipientsById.get(selected.id),
    selectRecipient(id) {
      selection.current.recipient = recipientsById.get(id);
      forceUpdate();
    },
  };
}

const findSoleRecipient = ([first = NO_ROUTE, second]: Recipient[]): Recipient | undefined =>
  second ? undefined : first;
