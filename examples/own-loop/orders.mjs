import { setTimeout as sleep } from 'node:timers/promises';

/** Queries the shop at SHOP_URL. Without one, returns a fake order after a delay that leaves time for steering. */
export async function findOrder(order, signal) {
  if (!process.env.SHOP_URL) return sleep(5000, { order, status: 'shipped' }, { signal });
  const response = await fetch(process.env.SHOP_URL, { method: 'POST', body: JSON.stringify({ order }), signal });
  if (!response.ok) throw new Error(`The shop answered ${response.status}`);
  return response.json();
}
