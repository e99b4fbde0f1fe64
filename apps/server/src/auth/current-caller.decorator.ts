import { createParamDecorator } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';

/** The `Caller` that `AuthenticationHook` identified. */
export const CurrentCaller = createParamDecorator((_data, context) => context.getArgByIndex<FastifyRequest>(0).caller);
