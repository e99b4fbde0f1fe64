import { Body, Controller, HttpCode, Param, Post } from '@nestjs/common';
import { ApprovalService } from '#libs/ingestion';
import type { ApprovalDecisionInput } from '#libs/session';
import { applyBrowserClaims, type Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { projectItems } from '../sessions/caller-view.js';
import { EventResponse } from '../sessions/sessions.response.js';
import { DecisionDto } from './decision.dto.js';

@Controller('v1/sessions/:key/approvals')
export class ApprovalsController {
  constructor(private readonly approvals: ApprovalService) {}

  @Post(':callId')
  @RequirePermission('session.use')
  @HttpCode(200)
  @ApiOperation('Approve or deny a call that waits for a person', { example: { approve: true } })
  @ApiResponse(200, "The `approval.decided` event, in the caller's view.", EventResponse)
  @ApiResponse(404, 'No approval was asked for this call.')
  @ApiResponse(409, 'It is already decided, or has expired.')
  async decideApproval(
    @CurrentCaller() caller: Caller,
    @Param('key') key: string,
    @Param('callId') callId: string,
    @Body() dto: DecisionDto,
  ): Promise<EventResponse> {
    const event = await this.approvals.decideApproval(
      key,
      { ...applyBrowserClaims<ApprovalDecisionInput>(caller, dto), callId },
      caller,
    );
    return projectItems(caller, [event])[0]!;
  }
}
