import { Module, type DynamicModule } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { HealthModule } from '../health/health.module.js';
import { AgentAccessService } from './agent-access.service.js';
import { AgentGuard } from './agent.guard.js';
import { AuthenticationHook } from './authentication.hook.js';
import { createCredentials, Credentials, type CredentialsOptions } from './credentials.js';
import { GuessLimiter } from './guess-limiter.js';
import { LoginRepository } from './login.repository.js';
import { LoginService } from './login.service.js';

/** Authentication and authorization, for every role. */
@Module({
  imports: [HealthModule],
  providers: [
    AuthenticationHook,
    AgentAccessService,
    GuessLimiter,
    LoginRepository,
    { provide: APP_GUARD, useClass: AgentGuard },
  ],
  exports: [AgentAccessService, LoginRepository],
})
export class AuthModule {
  /** Throws for invalid `options` here, before any provider opens a connection. */
  static forRoot(options: CredentialsOptions): DynamicModule {
    const credentials = createCredentials(options);
    return {
      module: AuthModule,
      global: true,
      providers: credentials ? [{ provide: Credentials, useValue: credentials }, LoginService] : [],
      exports: credentials ? [Credentials] : [],
    };
  }
}
