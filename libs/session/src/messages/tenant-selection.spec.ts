import { INITIAL_STATE } from '../state.js';
import { getTenant, selectTenant } from './tenant-selection.js';

const WITHOUT_TENANT = { ...INITIAL_STATE, agent: 'default' };
const OF_SHOP = { ...WITHOUT_TENANT, tenant: 'shop' };

test.each([
  [{ caller: 'shop' }, 'shop'],
  [{ requested: 'bank' }, 'bank'],
  [{}, 'default'],
])('a first message with %j gives the tenant %s', (selection, expected) => {
  expect(selectTenant(INITIAL_STATE, selection)).toBe(expected);
});

test('a later message does not change the tenant', () => {
  expect(selectTenant(OF_SHOP, { caller: 'bank' })).toBeUndefined();
  expect(selectTenant(OF_SHOP, { requested: 'shop' })).toBeUndefined();
  expect(() => selectTenant(OF_SHOP, { requested: 'bank' })).toThrow('belongs to the tenant "shop"');
});

test('a session that was stored without a tenant takes that of the next message that has one', () => {
  expect(getTenant(WITHOUT_TENANT)).toBe('default');
  expect(selectTenant(WITHOUT_TENANT, {})).toBeUndefined();
  expect(selectTenant(WITHOUT_TENANT, { caller: 'shop' })).toBe('shop');
});
