import { Injectable, type ArgumentMetadata, type PipeTransform } from '@nestjs/common';
import { getFieldRules, parseDto } from '#libs/ingestion';

/**
 * Validates each `@Body()` and `@Query()` whose type is a DTO. Nest's `ValidationPipe` takes many times as long,
 * and ignores unknown fields that are named like a member of `Object.prototype`.
 */
@Injectable()
export class DtoValidationPipe implements PipeTransform {
  transform(value: unknown, { type, metatype: dto }: ArgumentMetadata): unknown {
    if ((type !== 'body' && type !== 'query') || !dto) return value;
    const rules = getFieldRules(dto);
    if (rules.size === 0) return value;
    if (type === 'body') return parseDto(dto, value === undefined ? {} : value);

    // Unknown query parameters are ignored, because proxies and polyfills add their own.
    const query = value as Record<string, unknown>;
    return parseDto(dto, Object.fromEntries(rules.keys().map((name) => [name, query[name]])));
  }
}
