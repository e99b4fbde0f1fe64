// A host application in the process of a Jest test.
import type { INestApplication, LoggerService, ModuleMetadata } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { SteerqService } from '#apps/nest';
import { overrideModel, ScriptedModel } from '../../apps/nest/src/scripted-model/index.ts';

export const ADAPTERS = { express: ExpressAdapter, fastify: FastifyAdapter };

export interface HostOptions extends ModuleMetadata {
  redisUrl?: string;
  platform?: keyof typeof ADAPTERS;
  /** In place of a new one of `platform`. */
  adapter?: AbstractHttpAdapter;
  model?: ScriptedModel;
  /** Runs before `init`, as a `main.ts` does. */
  configureApp?: (app: INestApplication) => void;
}

export interface Host extends AsyncDisposable {
  app: INestApplication;
  url: string;
  steerq: SteerqService;
  model: ScriptedModel;
  /** The level and the arguments of each call of the host's logger. */
  logs: unknown[][];
}

export async function startHost(options: HostOptions): Promise<Host> {
  const { redisUrl, platform = 'express', adapter, model = new ScriptedModel(), configureApp, ...metadata } = options;
  const logs: unknown[][] = [];
  const logger = Object.fromEntries(
    ['log', 'warn', 'error'].map((level) => [level, (...args: unknown[]) => logs.push([level, ...args])]),
  ) as unknown as LoggerService;
  const module = await overrideModel(Test.createTestingModule(metadata), model, { redisUrl }).compile();
  const app = module.createNestApplication(adapter ?? new ADAPTERS[platform](), { logger });
  configureApp?.(app);
  await app.listen(0, '127.0.0.1');
  let closed: Promise<void> | undefined;
  const closeApp = () => (closed ??= app.close());
  return { app, url: await app.getUrl(), steerq: app.get(SteerqService), model, logs, [Symbol.asyncDispose]: closeApp };
}
