import { Module } from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { StartError } from '#libs/common';
import { ClientModule } from './client/client.module.js';
import { EmbeddedServer } from './embedded-server.js';
import { ConfigurableModuleClass } from './options.js';
import { TEST_OVERRIDES } from './test-overrides.js';
import { ToolExplorer } from './tools/tool-explorer.js';

/** Runs steerq in this application. Import it once; `SteerqService` is then available in every module. */
@Module({
  imports: [ClientModule, DiscoveryModule],
  providers: [EmbeddedServer, ToolExplorer, { provide: TEST_OVERRIDES, useValue: null }],
})
export class SteerqModule extends ConfigurableModuleClass {
  constructor(modules: ModulesContainer) {
    super();
    const [ownModule, duplicate] = modules.values().filter(({ metatype }) => metatype === SteerqModule);
    if (duplicate)
      throw new StartError('SteerqModule is imported twice. Import it once, with forRoot or forRootAsync.');
    // Nest starts the module nearest to the root last and destroys it first, so tools run only while providers are up.
    ownModule!.distance = -1;
  }
}
