import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import JSON5 from 'json5';
import { resolvePackagePath } from '#libs/common';
import { createConfigJsonSchema } from './json-schema.js';
import { configSchema } from './schemas/config.schema.js';

const validateSchema = new Ajv({ strictTypes: true, allowUnionTypes: true }).compile(createConfigJsonSchema());
const template = readFileSync(resolvePackagePath('apps/cli/templates/steerq.jsonc'), 'utf8');
const telegram = { token: '1:abc', allowFrom: [7, '8'] };

test.each([
  {},
  { $schema: './schemas/steerq.schema.json' },
  { model: { provider: 'anthropic', name: 'm', apiKey: 'k', options: { thinking: { budgetTokens: [1, null] } } } },
  { model: { baseUrl: 'http://a', name: 'm', fallback: { provider: 'google', name: 'n', apiKey: 'k' } } },
  { channels: { telegram } },
  { channels: { telegram: [telegram, { ...telegram, account: 'second' }] } },
  { agents: { sales: { channels: ['slack'], tools: { mcp: { files: { command: 'serve-files' } } } } } },
  { messages: { queue: { byChannel: { slack: 'collect' } } }, access: { origins: ['https://app.example.com'] } },
])('accepts %j, as the loader does', (config) => {
  expect([validateSchema(config), configSchema.safeParse(config).success]).toEqual([true, true]);
});

test.each([
  { modle: {} },
  { messages: { queue: { mode: 'shout' } } },
  { worker: { concurrency: 0 } },
  { worker: { concurrency: 'many' } },
  { model: { baseUrl: 'http://a', name: 'm', fallback: { baseUrl: 'http://b' } } },
  { channels: { telegram: { token: 'no' } } },
  { channels: { telegram: [{ ...telegram, allowFrm: [] }] } },
  { channels: { telegram: { ...telegram, allowFrom: [true] } } },
])('rejects %j, as the loader does', (config) => {
  expect([validateSchema(config), configSchema.safeParse(config).success]).toEqual([false, false]);
});

test.each([
  { model: { retries: 1 } },
  { worker: { concurrency: '${RUNS}' }, messages: { queue: { mode: '${MODE}' } } },
  { channels: { telegram: { token: '${TOKEN}' } } },
])('accepts %j, which the environment completes', (config) => {
  expect(validateSchema(config)).toBe(true);
});

test('the file that init writes stays valid with its examples uncommented', () => {
  const config = JSON5.parse(template.replaceAll('// "', '"').replace('${TELEGRAM_BOT_TOKEN}', '1:abc'));

  expect(Object.keys(config)).toEqual(['$schema', 'instructions', 'model', 'tools', 'messages', 'channels']);
  expect([validateSchema(config), configSchema.safeParse(config).success]).toEqual([true, true]);
});
