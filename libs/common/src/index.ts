export { assertPackagesInstalled, formatInstallHint, readManifest, resolvePackagePath } from './installation.js';
export { hasRole, PROCESS_ROLES, type ProcessRole } from './process-role.js';
export { StartError } from './start.error.js';
export { runPeriodically, sleepUnlessAborted, waitAtMost, waitForEndOfTick } from './timers.js';
export { eventLoopMonitor } from './event-loop-monitor.js';
export { ResponseTimeout } from './response-timeout.js';
export { isUnderBasePath, parseBasePath } from './base-path.js';
export { getCommandName } from './command-name.js';
export { readEnvironmentVariable } from './environment.js';
export { runMain } from './run-main.js';
export { waitForStopSignal } from './stop-signal.js';
export { DEFAULT_HOST, DEFAULT_PORT } from './default-address.js';
export {
  createProxyAgent,
  createRoutingDispatcher,
  fetchWithProxy,
  getProxyDispatcher,
  rethrowProxyError,
} from './proxy-dispatcher.js';
export {
  getProxyEnvironment,
  PROXY_VARIABLE_PATTERN,
  readProxyServers,
  selectProxyServer,
  type ProxyServer,
} from './proxy-settings.js';
export { findProxyError, getInnerError, ProxyError } from './proxy.error.js';
export { CoalescedTask } from './coalesced-task.js';
export { WakeableTimer } from './wakeable-timer.js';
export { findCronProblem, getNextOccurrence, parseTimeZone } from './cron.js';
export { DUE_TIME_FORMAT, parseDueTime } from './due-time.js';
