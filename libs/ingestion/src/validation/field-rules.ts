import type { Type } from '@nestjs/common';
import { getMetadataStorage } from './class-validator.js';

type Metadata = ReturnType<ReturnType<typeof getMetadataStorage>['getTargetValidationMetadatas']>[number];

/** Returns the message of the first validator that the field's value fails. */
type FieldRule = (instance: object) => string | undefined;

const rulesByDto = new Map<object, Map<string, FieldRule>>();

/**
 * A DTO's validators by field, in declaration order. It is empty for a class that is not a DTO.
 * `validateSync` would collect and group the decorators again for each request, at ten times the cost.
 */
export function getFieldRules(dto: Type): Map<string, FieldRule> {
  return rulesByDto.getOrInsertComputed(dto, () => {
    const decorators = getMetadataStorage().getTargetValidationMetadatas(dto, '', false, false);
    const fields = Map.groupBy(decorators, ({ propertyName }) => propertyName);
    return new Map(fields.entries().map(([name, metadata]) => [name, createFieldRule(dto, name, metadata)]));
  });
}

function createFieldRule({ name: targetName }: Type, property: string, decorators: Metadata[]): FieldRule {
  const conditions = decorators
    .filter(({ type }) => type === 'conditionalValidation')
    .map(({ constraints }) => constraints[0] as (instance: object, value: unknown) => boolean);
  const validators = decorators
    .filter(({ type }) => type !== 'conditionalValidation')
    .map(({ constraintCls, constraints, message }) => {
      if (typeof message !== 'string') throw new Error(`A validator of ${targetName}.${property} has no message.`);
      const validator = getMetadataStorage().getTargetValidatorConstraints(constraintCls)[0]!.instance;
      return { validator, constraints, message };
    });

  return (object) => {
    const value: unknown = Reflect.get(object, property);
    if (!conditions.every((isValidated) => isValidated(object, value))) return undefined;
    return validators.find(
      ({ validator, constraints }) => !validator.validate(value, { value, constraints, targetName, object, property }),
    )?.message;
  };
}
