// The entry point of the watchdog thread. It loads its other modules on first use, to keep its memory small.
import { parentPort, workerData } from 'node:worker_threads';
import type { UserCodeScope } from '#libs/common/user-code';
import { EventLoopBlock } from './event-loop-block.js';
import { WatchdogConnection } from './watchdog-connection.js';
import { EXIT_REPORT_COUNT, HEARTBEAT_COUNT, type WatchdogSettings } from './watchdog-protocol.js';

const MISSED_HEARTBEATS_PER_BLOCK = 3;

const settings = workerData as WatchdogSettings;
const { counters, heartbeatIntervalMs } = settings;
let lastHeartbeatCount = 0;
/** Checks are counted in place of time, so that a freeze of the whole process is not taken for a block. */
let missedCount = 0;
let block: EventLoopBlock | undefined;

function checkHeartbeat(): void {
  const heartbeatCount = Atomics.load(counters, HEARTBEAT_COUNT);
  missedCount = heartbeatCount === lastHeartbeatCount ? missedCount + 1 : 0;
  lastHeartbeatCount = heartbeatCount;
  if (missedCount >= MISSED_HEARTBEATS_PER_BLOCK) {
    (block ??= new EventLoopBlock(settings)).recordDuration(missedCount * heartbeatIntervalMs);
  } else {
    block?.[Symbol.dispose]();
    block = undefined;
  }
}

async function reportExit({ session = '' }: UserCodeScope): Promise<void> {
  clearInterval(timer);
  await new WatchdogConnection(settings).endLeases(session);
  Atomics.add(counters, EXIT_REPORT_COUNT, 1);
  Atomics.notify(counters, EXIT_REPORT_COUNT);
}

const timer = setInterval(checkHeartbeat, heartbeatIntervalMs);
parentPort!.once('message', (scope: UserCodeScope) => void reportExit(scope));
