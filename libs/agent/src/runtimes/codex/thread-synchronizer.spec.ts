import { createUserItem } from './items.js';
import { ThreadSynchronizer } from './thread-synchronizer.js';

test("a saved thread's tool declarations are not injected into a new thread", async () => {
  const injectedItems = [];
  const synchronizer = new ThreadSynchronizer({ injectItems: async (items) => injectedItems.push(...items) });
  const declaration = { type: 'additional_tools', role: 'developer', tools: [{ name: 'exec_command' }] };
  const parts = [JSON.stringify({ items: [createUserItem([{ role: 'user', text: 'A' }]), declaration], covers: 1 })];

  await synchronizer.injectMissingItems({ parts }, [{ role: 'user', text: 'A' }], {});

  expect(injectedItems).toEqual([createUserItem([{ role: 'user', text: 'A' }])]);
});
