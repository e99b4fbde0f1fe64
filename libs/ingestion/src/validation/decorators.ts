// class-validator's decorators, composed with each kind of field's normalization and schema.
// `parseDto` puts the field's path before each `message`.
import { applyDecorators, PayloadTooLargeException, type Type } from '@nestjs/common';
import { DUE_TIME_FORMAT, parseDueTime } from '#libs/common';
import { MAX_PRIVATE_CONTEXT_BYTES } from '#libs/session';
import { ApiProperty } from './api-property.js';
import { ArrayMaxSize, IsBoolean, IsIn, IsInstance, IsInt, IsOptional, Matches, Max, Min } from './class-validator.js';
import { Normalize, parseDto } from './parse-dto.js';
import { RawJsonNumber } from './parse-json.js';

const MAX_NAME_CHARS = 256;
const LABEL_PATTERN = new RegExp(`^\\P{Surrogate}{0,${MAX_NAME_CHARS}}$`, 'u');
const QUERY_FLAG_VALUES = new Map([
  ['', true],
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

/** A session key or a message id. Clients resolve `.` and `..` in a URL, so those could never be requested. */
export const PATH_SEGMENT = {
  pattern: new RegExp(`^(?!\\.\\.?$)\\P{Surrogate}{1,${MAX_NAME_CHARS}}$`, 'u'),
  message: `must be 1 to ${MAX_NAME_CHARS} characters of well-formed text other than "." and ".."`,
  schema: { type: 'string', minLength: 1, maxLength: MAX_NAME_CHARS },
};

export function IsPathSegment(): PropertyDecorator {
  const { pattern, message, schema } = PATH_SEGMENT;
  return applyDecorators(Normalize(convertNumberToString), Matches(pattern, { message }), ApiProperty(schema));
}

/** A platform's id or name for something. */
export function IsLabel(): PropertyDecorator {
  return applyDecorators(
    Normalize((value) => replaceLoneSurrogates(convertNumberToString(value))),
    Matches(LABEL_PATTERN, { message: `must be text of at most ${MAX_NAME_CHARS} characters` }),
    ApiProperty({ type: 'string', maxLength: MAX_NAME_CHARS }),
  );
}

/** Text that is longer than `maxLength` gets a 413. */
export function IsNonBlankString(maxLength: number): PropertyDecorator {
  return applyDecorators(
    Normalize((value, path) => {
      if (typeof value === 'string' && value.length > maxLength)
        throw new PayloadTooLargeException(`${path} has ${value.length} characters; the limit is ${maxLength}.`);
      return replaceLoneSurrogates(value);
    }),
    Matches(/\S/, { message: 'must be text that is not blank' }),
    ApiProperty({ type: 'string', pattern: '\\S', maxLength }),
  );
}

export function IsOneOf(
  values: readonly string[],
  parseAlias: (text: string) => string | undefined,
): PropertyDecorator {
  return applyDecorators(
    Normalize((value) => (typeof value === 'string' ? (parseAlias(value) ?? value) : value)),
    IsIn(values, { message: `must be one of ${values.join(', ')}` }),
    ApiProperty({ type: 'string', enum: values }),
  );
}

export function IsFlag(): PropertyDecorator {
  return applyDecorators(IsBoolean({ message: 'must be true or false' }), ApiProperty({ type: 'boolean' }));
}

/** A boolean in a query string, where `?name` without a value is true. */
export function IsQueryFlag(): PropertyDecorator {
  return applyDecorators(
    Normalize((value) =>
      typeof value === 'string' ? (QUERY_FLAG_VALUES.get(value.trim().toLowerCase()) ?? value) : value,
    ),
    IsFlag(),
  );
}

export function IsIntInRange(minimum: number, maximum: number): PropertyDecorator {
  const options = { message: `must be a whole number from ${minimum} to ${maximum}` };
  return applyDecorators(
    Normalize(convertDigitsToNumber),
    IsInt(options),
    Min(minimum, options),
    Max(maximum, options),
    ApiProperty({ type: 'integer', minimum, maximum }),
  );
}

/** A time in either of the forms of `DUE_TIME_FORMAT`. It becomes milliseconds since the Unix epoch. */
export function IsDueTime(): PropertyDecorator {
  return applyDecorators(
    Normalize((value) => parseDueTime(value instanceof RawJsonNumber ? String(value) : value) ?? NaN),
    IsInt({ message: `must be ${DUE_TIME_FORMAT}` }),
    ApiProperty({ oneOf: [{ type: 'string', format: 'date-time' }, { type: 'integer' }] }),
  );
}

/** Any JSON value. One that is larger than `MAX_PRIVATE_CONTEXT_BYTES` gets a 413. */
export function IsPrivateContext(): PropertyDecorator {
  return applyDecorators(
    Normalize((value, path) => {
      const json = JSON.stringify(value);
      const byteCount = Buffer.byteLength(json);
      if (byteCount <= MAX_PRIVATE_CONTEXT_BYTES) return JSON.parse(json) as unknown;
      throw new PayloadTooLargeException(
        `${path} has ${byteCount} bytes as JSON; the limit is ${MAX_PRIVATE_CONTEXT_BYTES}.`,
      );
    }),
    IsOptional(),
    ApiProperty({ type: ['object', 'array', 'string', 'number', 'boolean'] }),
  );
}

export function IsNested(dto: Type): PropertyDecorator {
  return applyDecorators(
    Normalize((value, path) => parseDto(dto, value, path)),
    IsInstance(dto, { message: 'must be a JSON object' }),
    ApiProperty({ type: dto }),
  );
}

export function IsNestedArray(dto: Type, maxItems: number): PropertyDecorator {
  return applyDecorators(
    Normalize((value, path) =>
      Array.isArray(value) ? value.map((item, index) => parseDto(dto, item, `${path}[${index}]`)) : value,
    ),
    ArrayMaxSize(maxItems, { message: `must be a list of at most ${maxItems} objects` }),
    ApiProperty({ type: 'array', items: dto, maxItems }),
  );
}

function convertNumberToString(value: unknown): unknown {
  return value instanceof RawJsonNumber || Number.isSafeInteger(value) ? String(value) : value;
}

function convertDigitsToNumber(value: unknown): unknown {
  const isNumeric = value instanceof RawJsonNumber || (typeof value === 'string' && /^\d+$/.test(value));
  return isNumeric ? Number(String(value)) : value;
}

/** A lone surrogate, from a client that truncated a string, would make a provider reject the session's history. */
function replaceLoneSurrogates(value: unknown): unknown {
  return typeof value === 'string' ? value.toWellFormed() : value;
}
