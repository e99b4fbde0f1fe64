import { configSchema } from '#libs/config';
import { checkRisks } from './risks.js';

const getDetails = (config, hasToken = true) =>
  checkRisks(configSchema.parse(config), hasToken).map(({ detail }) => detail);
const createKey = (prefix) => ({ secret: 'a-secret-of-this-test', prefix });
const createBot = (settings) => ({ telegram: { token: '1:a', ...settings } });

test('a safe set-up has no finding', () => {
  const config = {
    access: { keys: { old: createKey('shop:'), new: createKey('shop:') }, roles: { default: { tools: ['lookup'] } } },
    channels: createBot({ allowFrom: ['*'], session: 'chat-{chat}' }),
    runtime: { kind: 'codex', config: { model: 'any' } },
    tools: { mcp: { files: { command: 'files' } } },
  };

  expect(getDetails(config)).toEqual([]);
  expect(getDetails(config, false)).toEqual([expect.stringContaining('STEERQ_TOKEN is not set')]);
});

test.each([
  [{ access: { roles: { default: { commands: ['approve'] } } } }, 'access.roles.default lists'],
  [
    { access: { keys: { a: createKey('shop'), b: createKey('shop2:') } } },
    'access.keys.a can read and steer the sessions of access.keys.b',
  ],
  [{ access: { keys: { a: createKey('') } }, channels: createBot() }, 'the sessions of the bot telegram'],
  [{ channels: createBot({ allowFrom: ['*'] }) }, 'Anyone may write to the bot telegram'],
  [{ channels: createBot({ session: 'everyone' }) }, 'share one history'],
  [{ agents: { coder: { runtime: { kind: 'codex', workspace: '.' } } } }, 'agents.coder.runtime.workspace'],
  [{ runtime: { kind: 'codex', config: { sandbox_mode: 'danger-full-access' } } }, 'may access: sandbox_mode'],
  [{ tools: { mcp: { files: { command: 'files', shared: true } } } }, 'one connection to tools.mcp.files'],
  [{ redis: { acceptDataLoss: true } }, 'redis.acceptDataLoss'],
  [{ redis: { waitForReplica: false } }, 'redis.waitForReplica'],
  [{ messages: { queue: { drop: 'old' } } }, 'evicts accepted messages'],
])('%j is reported', (config, expected) => {
  expect(getDetails(config)).toEqual([expect.stringContaining(expected)]);
});
