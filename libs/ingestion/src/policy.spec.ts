import { configSchema } from '#libs/config';
import { createAgentSelection, createMessagePolicy, resolveApproverRole, resolveRole } from './policy.js';

const defaultConfig = configSchema.parse({});

describe('resolveRole', () => {
  const config = configSchema.parse({
    access: { roles: { default: { tools: ['read'] }, staff: { tools: ['write'] } } },
  });

  it("returns the sender's role, or the default role", () => {
    expect(resolveRole(config, { role: 'staff' }).tools).toEqual(['write']);
    expect(resolveRole(config, { id: 'u1' }).tools).toEqual(['read']);
    expect(resolveRole(defaultConfig).tools).toBeUndefined();
  });

  it.each([
    ['operator', undefined, true, true],
    ['operator', { id: 'u1' }, false, true],
    ['operator', { id: 'u1', role: 'staff' }, true, true],
    ['key', undefined, true, true],
    ['key', { id: 'u1' }, false, false],
    ['key', { id: 'u1', role: ' Default' }, false, false],
    ['key', { id: 'u1', role: 'staff' }, true, true],
    ['browser', { id: 'u1', role: 'staff' }, false, false],
  ] as const)('grants the %s with sender %j: %s in a message, %s on the endpoint', (caller, sender, ...expected) => {
    const roles = [resolveRole(config, sender, { caller }), resolveApproverRole(config, sender, caller)];
    expect(roles.map(({ hasExplicitGrant }) => hasExplicitGrant)).toEqual(expected);
  });

  it("takes a bot's grant from the bot, not from the role", () => {
    expect(resolveRole(config, { role: 'staff' }, { hasExplicitGrant: false }).hasExplicitGrant).toBe(false);
    expect(resolveRole(config, { id: 'u1' }, { hasExplicitGrant: true }).hasExplicitGrant).toBe(true);
  });

  it('allows the unconfigured operator role only to the operator', () => {
    expect(resolveRole(config, { role: 'operator' }, { caller: 'operator' })).toEqual({ hasExplicitGrant: true });
    expect(() => resolveRole(config, { role: 'operator' }, { caller: 'key' })).toThrow('is not one of access.roles');
  });
});

describe('createMessagePolicy', () => {
  it('reports a workspace for each agent separately', () => {
    const config = configSchema.parse({ agents: { coder: { runtime: { kind: 'codex', workspace: '.' } }, sales: {} } });
    expect(['default', 'coder', 'sales', 'removed'].filter(createMessagePolicy(config).hasWorkspace)).toEqual([
      'coder',
    ]);
  });

  it("prefers the channel's inbound debounce", () => {
    const config = configSchema.parse({ messages: { inbound: { debounceMs: 100, byChannel: { slack: 0 } } } });
    expect(createMessagePolicy(config, undefined, { channel: 'slack' }).gatherMs).toBe(0);
    expect(createMessagePolicy(config, undefined, { channel: 'web' }).gatherMs).toBe(100);
  });
});

describe('createAgentSelection', () => {
  const config = configSchema.parse({ agents: { sales: {}, support: {} } });

  it('selects nothing without named agents', () => {
    expect(createAgentSelection(defaultConfig)).toBeUndefined();
  });

  it('normalizes the requested name, and rejects an unknown one', () => {
    expect(createAgentSelection(config, ' Sales ').requested).toBe('sales');
    expect(() => createAgentSelection(config, 'billing')).toThrow('agent "billing" is not one of the configured');
  });

  it("falls back to the caller's only allowed agent", () => {
    expect(createAgentSelection(config, undefined, undefined, ['support'])).toEqual({
      allowed: ['support'],
      fallback: 'support',
    });
  });
});
