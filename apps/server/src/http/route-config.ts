import { RouteConfig } from '@nestjs/platform-fastify';
import type { FastifyContextConfig } from 'fastify';

export const ROUTE_CONFIG_KEY = RouteConfig({}).KEY;

/** `@RouteConfig` replaces the route's config. This adds to it, so that a route can have several such decorators. */
export function MergeRouteConfig(config: FastifyContextConfig): MethodDecorator {
  return (prototype, name, descriptor) =>
    RouteConfig({ ...Reflect.getMetadata(ROUTE_CONFIG_KEY, descriptor.value!), ...config })(
      prototype,
      name,
      descriptor,
    );
}
