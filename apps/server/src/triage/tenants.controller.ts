import { Controller, Get } from '@nestjs/common';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { TenantStatsService } from './tenant-stats.service.js';
import { TenantPageResponse } from './triage.response.js';

@Controller('v1/tenants')
export class TenantsController {
  constructor(private readonly tenantStats: TenantStatsService) {}

  @Get()
  @RequirePermission('admin')
  @ApiOperation("Read each tenant's limits, load and usage; needs the operator token")
  @ApiResponse(200, 'The tenants with work now or usage this month.', TenantPageResponse)
  listTenants(): Promise<TenantPageResponse> {
    return this.tenantStats.listTenants();
  }
}
