/** What a process does. `all` is the other three together. */
export const PROCESS_ROLES = ['all', 'api', 'worker', 'channels'] as const;
export type ProcessRole = (typeof PROCESS_ROLES)[number];

export const hasRole = (processRole: ProcessRole, role: Exclude<ProcessRole, 'all'>): boolean =>
  processRole === 'all' || processRole === role;
