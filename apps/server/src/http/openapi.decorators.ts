// Metadata from which scripts/build-openapi.mjs generates the OpenAPI document. Properties use `@ApiProperty`.
import { SetMetadata, type Type } from '@nestjs/common';

export const API_OPERATION_KEY = 'openapi:operation';
export const API_RESPONSES_KEY = 'openapi:responses';
export const API_SCHEMA_KEY = 'openapi:schema';

/** The schema for each media type. `undefined` is arbitrary bytes. */
type Content = Record<string, Type | undefined>;

interface OperationOptions {
  /** Defaults to the handler's name. */
  operationId?: string;
  /** An example of the JSON request body. */
  example?: object;
  /** The request body, where it is not a DTO. */
  requestContent?: Content;
  /** The schema for each request header. */
  headers?: Record<string, object>;
}

export function ApiOperation(summary: string, options: OperationOptions = {}): MethodDecorator {
  return SetMetadata(API_OPERATION_KEY, { summary, ...options });
}

/** A class as `content` is a JSON body. Without `content`, it is a problem document, or absent for a 204. */
export function ApiResponse(status: number, description: string, content?: Type | Content): MethodDecorator {
  return (_prototype, _name, { value: handler }) => {
    const responses = { ...Reflect.getMetadata(API_RESPONSES_KEY, handler!), [status]: { description, content } };
    Reflect.defineMetadata(API_RESPONSES_KEY, responses, handler!);
  };
}

/** Lists the class under `components.schemas`. Other classes are inlined. */
export function ApiSchema(name: string, schema: object = {}): ClassDecorator {
  return SetMetadata(API_SCHEMA_KEY, { name, schema });
}
