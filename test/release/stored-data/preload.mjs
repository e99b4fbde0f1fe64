// Loaded into the service with --import. It replaces the host name, and adds CLOCK_OFFSET_MS to the time of `Date`.
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';

// Workers store their host name in the `steerq:stats` hash, which is part of a recording.
os.hostname = () => 'localhost';
syncBuiltinESMExports();

const clockOffsetMs = Number(process.env.CLOCK_OFFSET_MS ?? 0);
const getSystemTime = Date.now;

Date.now = () => getSystemTime() + clockOffsetMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
});
