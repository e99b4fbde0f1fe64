import { BadRequestException, type Type } from '@nestjs/common';
import { getFieldRules } from './field-rules.js';
import { RawJsonNumber } from './parse-json.js';

/** Returns the canonical form of a valid value, and an invalid value unchanged. `path` names it in errors. */
type Normalizer = (value: unknown, path: string) => unknown;

const MAX_QUOTED_NAME_CHARS = 64;

const normalizersByDto = new Map<object, Map<string, Normalizer>>();

/** Runs before the property's validators, unless the value is `null` or absent. */
export function Normalize(normalizer: Normalizer): PropertyDecorator {
  return (prototype, name) => {
    normalizersByDto.getOrInsert(prototype.constructor, new Map()).set(String(name), normalizer);
  };
}

/** Builds and validates a DTO, or throws a 400 that names the invalid fields. `null` counts as absent. */
export function parseDto<Dto extends object>(dto: Type<Dto>, input: unknown, path?: string): Dto {
  if (!isJsonObject(input)) throw new BadRequestException(`${path ?? 'The body'} must be a JSON object.`);
  const prefix = path ? `${path}.` : '';
  const rules = getFieldRules(dto);
  const normalizers = normalizersByDto.get(dto);

  const instance = new dto();
  const unknownNames: string[] = [];
  for (const [name, value] of Object.entries(input)) {
    if (!rules.has(name)) unknownNames.push(JSON.stringify(prefix + name.slice(0, MAX_QUOTED_NAME_CHARS)));
    else if (value !== null) Reflect.set(instance, name, normalizers?.get(name)?.(value, prefix + name) ?? value);
  }

  const errors: string[] = [];
  for (const [name, findViolation] of rules) {
    const violation = findViolation(instance);
    if (violation) errors.push(`${prefix}${name} ${violation}.`);
  }
  if (unknownNames.length > 0)
    errors.unshift(`Unknown field ${unknownNames.join(', ')}; the fields are ${[...rules.keys()].join(', ')}.`);
  if (errors.length > 0) throw new BadRequestException(errors.join(' '));
  return instance;
}

function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof RawJsonNumber);
}
