import { Controller, Get, Param } from '@nestjs/common';
import { SessionQueryService } from '#libs/event-store';
import { ApiProperty } from '#libs/ingestion';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';

class SnapshotResponse {
  @ApiProperty() version!: number;
  @ApiProperty({ description: 'Internal. Its shape changes with `version`.' }) state!: object;
  @ApiProperty({ description: 'The configured queue settings.' }) defaults!: object;
}

@Controller('v1/sessions/:key/snapshot')
export class SnapshotController {
  constructor(private readonly queries: SessionQueryService) {}

  @Get()
  @RequirePermission('admin')
  @ApiOperation("Read a session's internal state, as the console does; needs the operator token")
  @ApiResponse(200, "The state at the log's head. `state.seq` is 0 if the session has no log.", SnapshotResponse)
  getSnapshot(@Param('key') key: string): Promise<SnapshotResponse> {
    return this.queries.getSnapshot(key);
  }
}
