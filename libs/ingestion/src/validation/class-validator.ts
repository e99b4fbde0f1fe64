import { createRequire } from 'node:module';
import type * as ClassValidator from 'class-validator';

// The package's single-file build has the same API as its index, whose hundreds of modules add 100 ms to every start.
// Each build has a copy of the code, so import class-validator only through this file.
const classValidator: typeof ClassValidator = createRequire(import.meta.url)(
  'class-validator/bundles/class-validator.umd.min.js',
);

export const {
  ArrayMaxSize,
  getMetadataStorage,
  IsBoolean,
  IsIn,
  IsInstance,
  IsInt,
  IsOptional,
  Matches,
  Max,
  Min,
  ValidateBy,
  ValidateIf,
} = classValidator;
