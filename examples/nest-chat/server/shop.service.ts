import { Injectable } from '@nestjs/common';

export interface Order {
  number: number;
  item: string;
  status: 'open' | 'shipped' | 'cancelled';
}

export interface Account {
  username: string;
  plan: string;
  /** The credential that the shop's backend requires. */
  apiKey: string;
}

const DEMO_PASSWORD = 'demo';
const ACCOUNTS: Account[] = [
  { username: 'customer1', plan: 'premium', apiKey: 'private-key-1' },
  { username: 'customer2', plan: 'basic', apiKey: 'private-key-2' },
];

/** Replace this with your application's own services. It does not depend on steerq. */
@Injectable()
export class ShopService {
  private readonly ordersByApiKey: Record<string, Order[]> = {
    'private-key-1': [
      { number: 17, item: 'Desk lamp', status: 'open' },
      { number: 18, item: 'Keyboard', status: 'shipped' },
    ],
    'private-key-2': [{ number: 19, item: 'Monitor', status: 'open' }],
  };

  findAccount(username?: string, password?: string): Account | undefined {
    return ACCOUNTS.find((account) => account.username === username && password === DEMO_PASSWORD);
  }

  listOrders(apiKey = ''): Order[] {
    const orders = this.ordersByApiKey[apiKey];
    if (!orders) throw new Error('The customer is not logged in.');
    return orders;
  }

  cancelOrder(apiKey: string | undefined, number: number): Order {
    const order = this.listOrders(apiKey).find((candidate) => candidate.number === number);
    if (order?.status !== 'open') throw new Error(`The customer has no open order ${number}.`);
    order.status = 'cancelled';
    return order;
  }
}
