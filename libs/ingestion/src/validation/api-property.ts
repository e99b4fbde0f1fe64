import type { Type } from '@nestjs/common';

/** A JSON Schema in which a class stands for its own schema. */
export interface PropertySchema extends Record<string, unknown> {
  type?: string | string[] | Type;
  items?: Type;
  description?: string;
}

const propertySchemas = new Map<object, Record<string, PropertySchema>>();

/**
 * Adds to a property's schema in the OpenAPI document. `type` defaults to the declared type. It stands in for the
 * decorator of @nestjs/swagger, whose dependency swagger-ui-dist has an install script that sends telemetry.
 */
export function ApiProperty(schema: PropertySchema = {}): PropertyDecorator {
  return (prototype, name) => {
    const schemas = propertySchemas.getOrInsert(prototype.constructor, {});
    schemas[String(name)] = { ...schema, ...schemas[String(name)] };
  };
}

/** For response classes. A DTO's property is optional if it has `@IsOptional`. */
export function ApiPropertyOptional(schema: PropertySchema = {}): PropertyDecorator {
  return ApiProperty({ ...schema, isOptional: true });
}

export function getPropertySchemas(type: Type): Record<string, PropertySchema> {
  return propertySchemas.get(type) ?? {};
}
