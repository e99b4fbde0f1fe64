import { useEffect, useRef } from 'preact/hooks';
import { sleep, useAction, type Action } from '../hooks.js';

const BURST_INTERVAL_MS = 700;

interface Burst extends Action {
  sendBurst: () => Promise<void>;
  /** Resolves once no request of the burst is in flight, so that a stop follows all of them. */
  cancelBurst: () => Promise<void>;
}

/** Calls each of `senders`, `BURST_INTERVAL_MS` apart. Unmounting cancels the rest. */
export function useBurst(senders: (() => Promise<unknown>)[]): Burst {
  const burst = useRef<{ isCancelled?: boolean; request?: Promise<unknown> }>({}).current;

  async function sendBurst(): Promise<void> {
    burst.isCancelled = false;
    for (const [index, send] of senders.entries()) {
      if (index > 0) await sleep(BURST_INTERVAL_MS);
      if (burst.isCancelled) return;
      await (burst.request = send());
    }
  }

  async function cancelBurst(): Promise<void> {
    burst.isCancelled = true;
    await burst.request?.catch(() => {});
  }

  useEffect(() => () => void cancelBurst(), []);
  return { ...useAction(), sendBurst, cancelBurst };
}
