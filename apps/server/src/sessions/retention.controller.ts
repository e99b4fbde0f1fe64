import { Readable } from 'node:stream';
import { Body, Controller, Delete, Get, Param, Post, Req, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { MAX_SESSION_FILE_BYTES, RetentionService } from '#libs/retention';
import { CommandRejectedError } from '#libs/session';
import { RequirePermission } from '../auth/permission.js';
import { AcceptsFile } from '../http/body-parser.js';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import { ImportResponse, SessionKeyResponse } from './sessions.response.js';

const SESSION_FILE_TYPE = 'application/x-ndjson';
const SESSION_FILE_CONTENT = { [SESSION_FILE_TYPE]: String };

@Controller('v1/sessions/:key')
export class RetentionController {
  constructor(private readonly retention: RetentionService) {}

  @Get('export')
  @RequirePermission('session.manage')
  @ApiOperation('Export a session as a file')
  @ApiResponse(200, 'A header line, then a line for each event and each attachment.', SESSION_FILE_CONTENT)
  @ApiResponse(404, 'There is no such session.')
  async exportSession(@Param('key') key: string, @Res() reply: FastifyReply): Promise<void> {
    const lines = await this.retention.exportSession(key);
    void reply.type(`${SESSION_FILE_TYPE}; charset=utf-8`).send(Readable.from(lines));
  }

  // A file contains model output and tool results, which a key must not be able to forge.
  @Post('import')
  @RequirePermission('admin')
  @AcceptsFile(MAX_SESSION_FILE_BYTES)
  @ApiOperation('Make a session from an exported file; needs the operator token', {
    requestContent: SESSION_FILE_CONTENT,
  })
  @ApiResponse(201, 'It is stored.', ImportResponse)
  @ApiResponse(400, 'The file is bad, and nothing was stored.')
  @ApiResponse(409, 'The key is in use.')
  async importSession(@Param('key') key: string, @Body() file: Buffer = Buffer.alloc(0)): Promise<ImportResponse> {
    return { key, seq: await this.retention.importSession(key, file) };
  }

  @Delete()
  @RequirePermission('session.manage')
  @ApiOperation('Stop a session and erase all of it, in the archive too')
  @ApiResponse(200, 'It is erased.', SessionKeyResponse)
  @ApiResponse(404, 'There is no such session.')
  async eraseSession(@Param('key') key: string, @Req() { url }: FastifyRequest): Promise<SessionKeyResponse> {
    assertNoTrailingSlash(url);
    await this.retention.eraseSession(key);
    return { key };
  }
}

/** Clients resolve `KEY/messages/..` to `KEY/`, and a withdrawal must never become an erasure. */
function assertNoTrailingSlash(url: string): void {
  if (/^[^?]*\/(\?|$)/.test(url))
    throw new CommandRejectedError('invalid', 'To erase a session, leave out the last slash.');
}
