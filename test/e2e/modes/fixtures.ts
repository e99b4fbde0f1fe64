import type { ClusterOptions } from '../../support/index.ts';

export const followup = { mode: 'followup' } as const;
export const collect = { mode: 'collect' } as const;
export const interrupt = { mode: 'interrupt' } as const;
export const otherRoute = { route: { chat: 'elsewhere' } };
export const guest = { sender: { id: 'guest-1', role: 'guest' } };
/** Its debounce window outlasts any test. */
export const longDebounce = { route: { channel: 'longDebounce' } };
export const WINDOW_MS = 400;
export const windowed = { route: { channel: 'windowed' } };

export const config = {
  messages: {
    queue: {
      debounceMs: 20,
      byChannel: { discord: 'collect' },
      debounceMsByChannel: { longDebounce: 600_000, windowed: WINDOW_MS },
    },
    inbound: { byChannel: { typist: 1000 } },
  },
  access: { roles: { guest: { tools: ['read'] } } },
} satisfies ClusterOptions['config'];

export const createRuntimeOptions = (kind: string): ClusterOptions => ({
  apis: 1,
  workers: 2,
  config: { ...config, runtime: { kind } },
});
