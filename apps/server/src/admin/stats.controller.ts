import { Controller, Get } from '@nestjs/common';
import { ClusterStatsService } from '#libs/telemetry';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { StatsResponse } from './stats.response.js';

@Controller('v1/stats')
export class StatsController {
  constructor(private readonly clusterStats: ClusterStatsService) {}

  @Get()
  @RequirePermission('admin')
  @ApiOperation('Read the workers, the backlog and recent throughput; needs the operator token')
  @ApiResponse(200, 'The figures of all processes together.', StatsResponse)
  getStats(): Promise<StatsResponse> {
    return this.clusterStats.getStats();
  }
}
