export type { Account } from './account.js';
export { DeliveryModule } from './delivery/delivery.module.js';
export { UpdateAuthenticationError } from './errors.js';
export type { Bot } from './inbound/bot.js';
export { findUnknownRoleError, loadAccounts } from './load-outlets.js';
export { OutletsModule } from './outlets.module.js';
export { loadAdapters } from './platforms/bridge/load-adapters.js';
export { OutletsService } from './outlets.service.js';
