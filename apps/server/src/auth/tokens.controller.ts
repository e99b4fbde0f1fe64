import { Body, Controller, Header, Optional, Post } from '@nestjs/common';
import { createTenantSelection } from '#libs/ingestion';
import { CommandRejectedError } from '#libs/session';
import { ApiOperation, ApiResponse } from '../http/openapi.decorators.js';
import type { KeyCaller, OperatorCaller } from './caller.js';
import { Credentials, mintBrowserToken } from './credentials.js';
import { CurrentCaller } from './current-caller.decorator.js';
import { RequirePermission } from './permission.js';
import { DEFAULT_TTL_SECONDS, MintTokenDto } from './token.dto.js';
import { TokenResponse } from './token.response.js';

@Controller('v1/tokens')
export class TokensController {
  constructor(@Optional() private readonly credentials?: Credentials) {}

  @Post()
  @RequirePermission('token.mint')
  @Header('cache-control', 'no-store')
  @ApiOperation('Mint a short-lived token for a browser; needs a key', {
    example: { session: 'web:example', sender: { id: 'example' } },
  })
  @ApiResponse(201, 'The token.', TokenResponse)
  mintToken(
    @CurrentCaller() caller: KeyCaller | OperatorCaller,
    @Body() { ttlSeconds = DEFAULT_TTL_SECONDS, ...claims }: MintTokenDto,
  ): Promise<TokenResponse> {
    // The only operator with this permission is the host application.
    const key = caller.kind === 'key' ? caller : this.credentials?.hostKey;
    if (!key)
      throw new CommandRejectedError(
        'forbidden',
        'Browser tokens derive from the operator token. Set `token` or STEERQ_TOKEN.',
      );
    const { requested: tenant } = createTenantSelection(claims.tenant, caller.tenant);
    return mintBrowserToken(key, { ...claims, tenant }, ttlSeconds);
  }
}
