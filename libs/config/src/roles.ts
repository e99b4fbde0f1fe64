import { DEFAULT_ROLE } from '#libs/session';
import { normalizeName } from './schemas/fields.js';

/** Whether `name` is a role other than the one that every sender has by default. */
export const isExplicitRole = (name?: string): boolean => name !== undefined && normalizeName(name) !== DEFAULT_ROLE;
