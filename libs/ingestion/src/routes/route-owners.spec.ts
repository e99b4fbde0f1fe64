import { configSchema } from '#libs/config';
import { findKeyOwner, getSessionOwner, isActiveOwner } from './route-owners.js';

const createConfig = (prefixes) =>
  configSchema.parse({
    access: {
      keys: Object.fromEntries(
        Object.entries(prefixes).map(([name, prefix]) => [name, { secret: name.repeat(16), prefix }]),
      ),
    },
  });
const oneKey = createConfig({ Shop: 'shop:' });
const twoKeys = createConfig({ shop: 'shop:', bank: 'bank:' });

test('a renamed key keeps its routes, and a removed key loses them', () => {
  expect(findKeyOwner(createConfig({ renamed: 'shop:' }), 'renamed')).toBe(findKeyOwner(oneKey, 'shop'));
  expect([twoKeys, oneKey].map((config) => isActiveOwner(config, findKeyOwner(twoKeys, 'bank')))).toEqual([
    true,
    false,
  ]);
});

test.each([
  ['default', [false, false, true]],
  ['named', [false, true, true]],
])("with no, one and two keys, the operator's routes for the tenant %s are protected: %j", (tenant, expected) => {
  const configs = [createConfig({}), oneKey, twoKeys];

  expect(configs.map((config) => isActiveOwner(config, getSessionOwner(config, 'other:1', tenant)))).toEqual(expected);
});
