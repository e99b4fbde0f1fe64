import { BadRequestException, Controller, HttpCode, Param, Post } from '@nestjs/common';
import { DeliveryRetryService } from '#libs/ingestion';
import type { Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { DeliveryRetryResponse } from './triage.response.js';

@Controller('v1/sessions/:key/deliveries')
export class DeliveriesController {
  constructor(private readonly deliveries: DeliveryRetryService) {}

  @Post(':seq/retry')
  @RequirePermission('session.manage')
  @HttpCode(202)
  @ApiOperation('Send a given-up delivery again')
  @ApiResponse(202, 'It is pending again. A repeat has `duplicate`.', DeliveryRetryResponse)
  @ApiResponse(400, '`seq` is not a positive integer.')
  @ApiResponse(404, 'No `delivery.queued` event has this `seq`.')
  @ApiResponse(409, 'It was not given up, was dismissed, or its outlet is no longer configured.')
  retryDelivery(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('seq') seq: string,
  ): Promise<DeliveryRetryResponse> {
    if (!/^[1-9]\d{0,14}$/.test(seq)) throw new BadRequestException('seq must be the seq of a delivery.queued event.');
    return this.deliveries.retryDelivery(key, Number(seq), caller.tenant);
  }
}
