import { Client } from '#libs/client';

/** `steerq/client` as the operator. Its requests reach the embedded server in memory, in any role. */
export class SteerqService extends Client {}
