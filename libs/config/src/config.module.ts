import { Module, type DynamicModule } from '@nestjs/common';
import { Config } from './config.js';
import { Timings } from './timings.js';

@Module({})
export class ConfigModule {
  static forRoot(config: Config, timings = new Timings()): DynamicModule {
    const providers = [
      { provide: Config, useValue: config },
      { provide: Timings, useValue: timings },
    ];
    return { module: ConfigModule, global: true, providers, exports: providers };
  }
}
