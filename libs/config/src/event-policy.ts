import { getNextOccurrence } from '#libs/common';
import { DEFAULT_ROLE, OPERATOR_ROLE, type SchedulePolicy, type Sender, type ToolGrant } from '#libs/session';
import { hasWorkspace } from './agents.js';
import type { Config } from './config.js';
import { getQueueDefaults } from './queue-defaults.js';

/** What the configuration says about the messages that steerq itself queues. */
export const createEventPolicy = (config: Config): SchedulePolicy => ({
  getDefaults: (route) => getQueueDefaults(config, route?.channel),
  getRoleTools: (sender) => getRoleTools(config, sender),
  hasWorkspace: (agent) => hasWorkspace(config, agent),
  getNextOccurrence,
});

/** A role that has been removed has no tools. */
function getRoleTools({ access }: Config, { role: name = DEFAULT_ROLE }: Sender): ToolGrant {
  const role = access.roles(name);
  if (role) return role.tools;
  return name === DEFAULT_ROLE || name === OPERATOR_ROLE ? undefined : [];
}
