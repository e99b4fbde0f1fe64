import { Controller, Get, Header, Param, StreamableFile } from '@nestjs/common';
import { RequirePermission } from '../auth/permission.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { SessionsService } from './sessions.service.js';

/** Senders choose a file's bytes and type, so a browser must never render one as a page of this origin. */
const DOWNLOAD_OPTIONS = { type: 'application/octet-stream', disposition: 'attachment' };

@Controller('v1/sessions/:key/attachments')
export class AttachmentsController {
  constructor(private readonly sessions: SessionsService) {}

  @Get(':attachmentId')
  @RequirePermission('session.use')
  @Header('x-content-type-options', 'nosniff')
  @Header('cache-control', 'no-store')
  @ApiOperation('Download an attachment')
  @ApiResponse(200, 'Its bytes.', { [DOWNLOAD_OPTIONS.type]: undefined })
  @ApiResponse(404, 'There is no such attachment.')
  async getAttachment(@Param('key') key: string, @Param('attachmentId') id: string): Promise<StreamableFile> {
    return new StreamableFile(await this.sessions.getAttachment(key, id), DOWNLOAD_OPTIONS);
  }
}
