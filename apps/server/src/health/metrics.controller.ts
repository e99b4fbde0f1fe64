import { Controller, Get, StreamableFile } from '@nestjs/common';
import { MetricsService } from '#libs/telemetry';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';

@Controller('metrics')
export class MetricsController {
  constructor(private readonly metrics: MetricsService) {}

  @Get()
  @RequirePermission('admin')
  @ApiOperation('Scrape this process; needs the operator token')
  @ApiResponse(200, "Prometheus's text format.", { 'text/plain': String })
  async getMetrics(): Promise<StreamableFile> {
    return new StreamableFile(Buffer.from(await this.metrics.renderMetrics()), { type: this.metrics.contentType });
  }
}
