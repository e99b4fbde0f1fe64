// Generates the OpenAPI document from the metadata of the compiled controllers, DTOs and response classes.
/* oxlint-disable no-restricted-imports -- The server's index loads roles lazily, so it cannot export these. */
import { writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { RequestMethod } from '@nestjs/common';
import { METHOD_METADATA, MODULE_METADATA, PATH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { getFieldRules, getMetadataStorage, getPropertySchemas, PATH_SEGMENT } from '#libs/ingestion';
import { HealthModule } from '../dist/apps/server/src/health/health.module.js';
import {
  API_OPERATION_KEY,
  API_RESPONSES_KEY,
  API_SCHEMA_KEY,
} from '../dist/apps/server/src/http/openapi.decorators.js';
import { ProblemResponse } from '../dist/apps/server/src/http/problem.response.js';
import { ROUTE_CONFIG_KEY } from '../dist/apps/server/src/http/route-config.js';
import { ApiModule } from '../dist/apps/server/src/roles/api.module.js';

// TypeScript's metadata has `Object` for `unknown`. Every number in the API is an integer.
const BUILT_IN_SCHEMAS = new Map([
  [String, { type: 'string' }],
  [Number, { type: 'integer' }],
  [Boolean, { type: 'boolean' }],
  [Array, { type: 'array' }],
  [Object, {}],
]);
const DEFAULT_RESPONSE = { description: 'The request was refused; `detail` names the cause.' };

const namedSchemas = {};

export async function buildOpenApi() {
  const document = {
    openapi: '3.1.0',
    info: {
      title: 'steerq',
      version: '1',
      description: 'Steer, queue, collect or interrupt the messages that arrive while an AI agent works.',
    },
    security: [{ bearer: [] }, {}],
    paths: createPaths([...Reflect.getMetadata(MODULE_METADATA.IMPORTS, ApiModule), HealthModule]),
    components: {
      schemas: namedSchemas,
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer', description: 'The operator token, a key or a browser token.' },
      },
    },
  };
  writeFileSync(new URL('../dist/openapi.json', import.meta.url), JSON.stringify(document));
}

function createPaths(modules) {
  const paths = {};
  for (const controller of modules.flatMap((module) => Reflect.getMetadata(MODULE_METADATA.CONTROLLERS, module))) {
    for (const handlerName of Object.getOwnPropertyNames(controller.prototype)) {
      const handler = controller.prototype[handlerName];
      const method = RequestMethod[Reflect.getMetadata(METHOD_METADATA, handler)];
      if (!method) continue;
      const segments = [controller, handler].map((target) => Reflect.getMetadata(PATH_METADATA, target));
      const path = posix.resolve('/', posix.join(...segments)).replaceAll(/:(\w+)/g, '{$1}');
      paths[path] ??= { parameters: createPathParameters(path) };
      paths[path][method.toLowerCase()] = createOperation(controller, handlerName);
    }
  }
  return paths;
}

function createPathParameters(path) {
  return path.match(/(?<=\{)\w+/g)?.map((name) => ({ name, in: 'path', required: true, schema: PATH_SEGMENT.schema }));
}

function createOperation(controller, handlerName) {
  const handler = controller.prototype[handlerName];
  const operation = Reflect.getMetadata(API_OPERATION_KEY, handler);
  if (!operation) throw new Error(`${controller.name}.${handlerName} has no @ApiOperation.`);
  const { operationId = handlerName, summary, headers = {} } = operation;

  const queryDto = findArgumentType(controller, handlerName, RouteParamtypes.QUERY);
  const parameters = [
    ...Object.entries(queryDto ? createSchema(queryDto).properties : {}).map(([name, { description, ...schema }]) => ({
      name,
      in: 'query',
      description,
      schema,
    })),
    ...Object.entries(headers).map(([name, schema]) => ({ name, in: 'header', schema })),
  ];
  const responses = { ...Reflect.getMetadata(API_RESPONSES_KEY, handler), default: DEFAULT_RESPONSE };
  return {
    operationId,
    summary,
    parameters: parameters.length > 0 ? parameters : undefined,
    requestBody: createRequestBody(findArgumentType(controller, handlerName, RouteParamtypes.BODY), operation),
    security: Reflect.getMetadata(ROUTE_CONFIG_KEY, handler)?.isPublic ? [] : undefined,
    responses: mapValues(responses, ({ description, content }, status) => ({
      description,
      content: status === '204' ? undefined : createContent(content ?? { 'application/problem+json': ProblemResponse }),
    })),
  };
}

/** The declared type of the handler's `@Body()` or `@Query()` argument. */
function findArgumentType(controller, handlerName, parameterType) {
  const routeArguments = Object.entries(Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, handlerName) ?? {});
  const [, argument] = routeArguments.find(([key]) => key.startsWith(`${parameterType}:`)) ?? [];
  return argument && Reflect.getMetadata('design:paramtypes', controller.prototype, handlerName)[argument.index];
}

function createRequestBody(dto, { example, requestContent }) {
  if (requestContent) return { required: true, content: createContent(requestContent) };
  if (!dto) return undefined;
  const schema = createSchema(dto);
  return { required: schema.required.length > 0, content: { 'application/json': { schema, example } } };
}

function createContent(content) {
  if (typeof content === 'function') return createContent({ 'application/json': content });
  return mapValues(content, (type) => ({ schema: type && createSchema(type) }));
}

function createSchema(type) {
  if (BUILT_IN_SCHEMAS.has(type)) return BUILT_IN_SCHEMAS.get(type);
  const { name, schema } = Reflect.getMetadata(API_SCHEMA_KEY, type) ?? {};
  if (!name) return createObjectSchema(type);
  namedSchemas[name] ??= { ...createObjectSchema(type), ...schema };
  return { $ref: `#/components/schemas/${name}` };
}

function createObjectSchema(type) {
  const properties = getPropertySchemas(type);
  const optionalFields = getMetadataStorage()
    .getTargetValidationMetadatas(type, '', false, false)
    .filter(({ name }) => name === 'isOptional')
    .map(({ propertyName }) => propertyName);
  return {
    type: 'object',
    // A DTO rejects unknown fields.
    additionalProperties: getFieldRules(type).size > 0 ? false : undefined,
    required: Object.keys(properties).filter((name) => !properties[name].isOptional && !optionalFields.includes(name)),
    properties: mapValues(properties, (property, name) =>
      createPropertySchema(property, Reflect.getMetadata('design:type', type.prototype, name)),
    ),
  };
}

function createPropertySchema(property, declaredType) {
  const { type: explicitType, items, isOptional: _, ...keywords } = property;
  if ('const' in keywords || 'oneOf' in keywords) return keywords;
  const type = explicitType ?? (keywords.enum ? String : declaredType);
  return {
    ...(typeof type === 'string' ? { type } : createSchema(type)),
    items: items && createSchema(items),
    ...keywords,
  };
}

function mapValues(record, mapValue) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, mapValue(value, key)]));
}
