import { CommandRejectedError } from '#libs/session';
import { MergeRouteConfig } from '../http/route-config.js';
import type { Caller } from './caller.js';

interface PermissionRule {
  callerKinds: readonly Caller['kind'][];
  /** The `detail` of the 403 for any other caller. */
  message?: string;
}

const PERMISSIONS = {
  /** Read a session, and post to it as one sender. */
  'session.use': { callerKinds: ['operator', 'key', 'browser'] },
  'session.manage': { callerKinds: ['operator', 'key'], message: 'This needs the operator token or a key.' },
  'session.list': { callerKinds: ['operator', 'key'], message: 'A browser token cannot list sessions.' },
  'feed.read': { callerKinds: ['operator', 'key'], message: 'A browser token cannot read the feed.' },
  'usage.read': { callerKinds: ['operator', 'key'], message: 'A browser token cannot read usage.' },
  'token.mint': { callerKinds: ['key'], message: 'Only one of access.keys can mint a browser token.' },
  admin: { callerKinds: ['operator'], message: 'This needs the operator token.' },
} satisfies Record<string, PermissionRule>;

export type Permission = keyof typeof PERMISSIONS;

/** `AuthenticationHook` enforces it. A route that declares no permission requires `admin`. */
export function RequirePermission(permission: Permission): MethodDecorator {
  return MergeRouteConfig({ permission });
}

/** The route requires no credentials, and has no caller. */
export function Public(): MethodDecorator {
  return MergeRouteConfig({ isPublic: true });
}

export function assertPermission(caller: Caller, permission: Permission): void {
  const { callerKinds, message = `This needs the permission ${permission}.` }: PermissionRule = PERMISSIONS[permission];
  if (!callerKinds.includes(caller.kind)) throw new CommandRejectedError('forbidden', message);
}
