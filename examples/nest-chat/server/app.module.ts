import { randomUUID } from 'node:crypto';
import { Module } from '@nestjs/common';
import { SteerqModule, type SteerqOptions } from 'steerq/nest';
import { AccountController, type ChatContext } from './account.controller.js';
import { startDemoModel } from './demo-model.js';
import { OrderTools } from './order.tools.js';
import { ShopService } from './shop.service.js';

async function createSteerqOptions(): Promise<SteerqOptions> {
  const { MODEL_URL, MODEL_NAME = 'demo', MODEL_KEY, STEERQ_TOKEN } = process.env;
  return {
    basePath: '/agent',
    token: STEERQ_TOKEN ?? randomUUID(),
    config: {
      model: { baseUrl: MODEL_URL ?? (await startDemoModel()), name: MODEL_NAME, apiKey: MODEL_KEY },
      instructions: "You are a shop's assistant. Answer briefly.",
      tools: { approval: ['cancelOrder'] },
      access: { roles: { customer: { commands: ['approve', 'stop', 'status', 'new'] } } },
    },
    // The model gets only what this returns, never the context itself.
    instructions: ({ context }) =>
      context ? `The customer has the ${(context as ChatContext).plan} plan.` : undefined,
  };
}

@Module({
  imports: [SteerqModule.forRootAsync({ useFactory: createSteerqOptions })],
  controllers: [AccountController],
  providers: [ShopService, OrderTools],
})
export class AppModule {}
