import { Controller, Get, Query } from '@nestjs/common';
import { normalizeName } from '#libs/config';
import { UsageRepository } from '#libs/event-store';
import { CommandRejectedError } from '#libs/session';
import type { Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { parseDayRange } from './day-range.js';
import { UsageQuery } from './usage.dto.js';
import { UsagePageResponse } from './usage.response.js';

@Controller('v1/usage')
export class UsageController {
  constructor(private readonly usage: UsageRepository) {}

  @Get()
  @RequirePermission('usage.read')
  @ApiOperation('Read runs and tokens by day, tenant, agent and model')
  @ApiResponse(200, 'A page. Further tenants follow while it has a `cursor`, even if it is empty.', UsagePageResponse)
  getUsage(
    @CurrentCaller() caller: Caller,
    @Query() { tenant, from, to, cursor }: UsageQuery,
  ): Promise<UsagePageResponse> {
    return this.usage.listUsage({
      ...parseDayRange(from, to, Date.now()),
      tenant: resolveUsageTenant(caller, tenant),
      cursor,
    });
  }
}

/** `undefined` selects every tenant. */
function resolveUsageTenant(caller: Caller, requestedName = ''): string | undefined {
  const requested = normalizeName(requestedName) || undefined;
  if (caller.kind === 'operator') return requested;
  if (!requested || requested === caller.tenant) return caller.tenant;
  throw new CommandRejectedError(
    'forbidden',
    `This key may read only the usage of the tenant ${JSON.stringify(caller.tenant)}.`,
  );
}
