import { Injectable } from '@nestjs/common';
import { AgentTool, type ToolContext } from 'steerq/nest';
import { z } from 'zod';
import type { ChatContext } from './account.controller.js';
import { ShopService, type Order } from './shop.service.js';

@Injectable()
export class OrderTools {
  constructor(private readonly shop: ShopService) {}

  @AgentTool({ description: "Lists the customer's orders.", idempotent: true })
  listOrders(_args: object, { context }: ToolContext<ChatContext>): Order[] {
    return this.shop.listOrders(context?.apiKey);
  }

  @AgentTool({ description: 'Cancels an open order.', parameters: z.object({ number: z.int() }) })
  cancelOrder({ number }: { number: number }, { context }: ToolContext<ChatContext>): Order {
    return this.shop.cancelOrder(context?.apiKey, number);
  }

  @AgentTool({ description: "Sends the customer's orders as a CSV file.", idempotent: true })
  exportOrders(_args: object, tool: ToolContext<ChatContext>): void {
    const rows = this.shop.listOrders(tool.context?.apiKey).map((order) => Object.values(order).join());
    tool.attach({ name: 'orders.csv', mediaType: 'text/csv', data: rows.join('\n') });
  }
}
