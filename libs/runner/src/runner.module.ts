import { Module, type Provider } from '@nestjs/common';
import { AgentRegistry, HostTools } from '#libs/agent';
import { Config } from '#libs/config';
import { SchedulerModule } from '#libs/scheduler';
import { SteeringModule } from '#libs/steering';
import { CrashIsolationService } from './crash-isolation.service.js';
import { ModelGateRepository } from './model-gate/model-gate.repository.js';
import { RunnerService } from './runner.service.js';
import { TranscriptionService } from './transcription.service.js';
import { WatchdogService } from './watchdog/watchdog.service.js';

const agentRegistryProvider: Provider = {
  provide: AgentRegistry,
  inject: [Config, { token: HostTools, optional: true }],
  useFactory: (config: Config, hostTools?: HostTools) => AgentRegistry.loadAgents(config, hostTools),
};

@Module({
  imports: [SchedulerModule, SteeringModule],
  providers: [
    TranscriptionService,
    agentRegistryProvider,
    RunnerService,
    CrashIsolationService,
    ModelGateRepository,
    WatchdogService,
  ],
  exports: [RunnerService, TranscriptionService],
})
export class RunnerModule {}
