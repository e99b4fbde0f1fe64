import { ApiProperty } from '#libs/ingestion';
import type { SignedToken } from './signed-token.js';

export class TokenResponse implements SignedToken {
  @ApiProperty() token!: string;
  @ApiProperty() expiresAt!: number;
}
