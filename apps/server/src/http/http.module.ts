import { Module } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { TelemetryModule } from '#libs/telemetry';
import { DtoValidationPipe } from './dto-validation.pipe.js';
import { ProblemFilter } from './problem.filter.js';

/** Input validation and error responses, for every controller. */
@Module({
  imports: [TelemetryModule],
  providers: [
    { provide: APP_PIPE, useClass: DtoValidationPipe },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class HttpModule {}
