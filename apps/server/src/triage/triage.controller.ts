import { Body, Controller, Get, HttpCode, Post, Query } from '@nestjs/common';
import type { Caller } from '../auth/caller.js';
import { CurrentCaller } from '../auth/current-caller.decorator.js';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import {
  FailureSelectionDto,
  FilterQuery,
  ListApprovalsQuery,
  ListSessionsQuery,
  MAX_LOADED_SESSIONS,
} from './triage.dto.js';
import {
  ApprovalPageResponse,
  FailureReportResponse,
  SessionCountsResponse,
  SessionPageResponse,
} from './triage.response.js';
import { TriageService } from './triage.service.js';

const PAGE_DESCRIPTION = 'A page. There is more while it has a `cursor`, even if it is short or empty.';
const REPORT_DESCRIPTION = `What it did in up to ${MAX_LOADED_SESSIONS} sessions. Repeat with its \`cursor\` and \`until\` while it has a \`cursor\`.`;

@Controller('v1')
export class TriageController {
  constructor(private readonly triage: TriageService) {}

  @Get('sessions')
  @RequirePermission('session.list')
  @ApiOperation('List sessions, latest activity first')
  @ApiResponse(200, PAGE_DESCRIPTION, SessionPageResponse)
  listSessions(@CurrentCaller() caller: Caller, @Query() query: ListSessionsQuery): Promise<SessionPageResponse> {
    return this.triage.listSessions(caller, query);
  }

  @Get('session-counts')
  @RequirePermission('session.list')
  @ApiOperation('Count the sessions that have each status')
  @ApiResponse(200, 'A session counts for each status that it has.', SessionCountsResponse)
  countSessions(@CurrentCaller() caller: Caller, @Query() query: FilterQuery): Promise<SessionCountsResponse> {
    return this.triage.countSessions(caller, query);
  }

  @Get('approvals')
  @RequirePermission('session.list')
  @ApiOperation('List the calls that wait for approval, over all sessions')
  @ApiResponse(200, PAGE_DESCRIPTION, ApprovalPageResponse)
  listApprovals(@CurrentCaller() caller: Caller, @Query() query: ListApprovalsQuery): Promise<ApprovalPageResponse> {
    return this.triage.listApprovals(caller, query);
  }

  @Post('failures/retry')
  @RequirePermission('session.manage')
  @HttpCode(200)
  @ApiOperation('Retry the failed messages or given-up deliveries that match', {
    example: { status: 'failed', dryRun: true },
  })
  @ApiResponse(200, REPORT_DESCRIPTION, FailureReportResponse)
  retryFailures(@CurrentCaller() caller: Caller, @Body() dto: FailureSelectionDto): Promise<FailureReportResponse> {
    return this.triage.retryFailures(caller, dto);
  }

  @Post('failures/dismiss')
  @RequirePermission('session.manage')
  @HttpCode(200)
  @ApiOperation('Dismiss the failed messages or given-up deliveries that match', {
    example: { status: 'failed', dryRun: true },
  })
  @ApiResponse(200, REPORT_DESCRIPTION, FailureReportResponse)
  dismissFailures(@CurrentCaller() caller: Caller, @Body() dto: FailureSelectionDto): Promise<FailureReportResponse> {
    return this.triage.dismissFailures(caller, dto);
  }
}
