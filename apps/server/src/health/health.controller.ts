import { Controller, Get } from '@nestjs/common';
import { RedisConnections } from '#libs/redis';
import { Public } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { ProbeResponse } from './probe.response.js';
import { ShutdownState } from './shutdown-state.js';

@Controller()
export class HealthController {
  constructor(
    private readonly shutdownState: ShutdownState,
    private readonly redis: RedisConnections,
  ) {}

  @Get('healthz')
  @Public()
  @ApiOperation('Liveness', { operationId: 'health' })
  @ApiResponse(200, 'The process is alive.', ProbeResponse)
  checkLiveness(): ProbeResponse {
    return { status: 'alive' };
  }

  @Get('readyz')
  @Public()
  @ApiOperation('Readiness', { operationId: 'readiness' })
  @ApiResponse(200, 'It can take messages.', ProbeResponse)
  @ApiResponse(503, 'Redis is unreachable, or the process is shutting down.')
  async checkReadiness(): Promise<ProbeResponse> {
    this.shutdownState.assertNotShuttingDown();
    await this.redis.assertAvailable();
    return { status: 'ready' };
  }
}
