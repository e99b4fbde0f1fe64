import { MAX_QUOTE_CHARS, type Quote, type QuoteAuthor } from '#libs/session';
import { ApiProperty } from '../validation/api-property.js';
import { IsOptional } from '../validation/class-validator.js';
import { IsLabel, IsNested, IsNonBlankString } from '../validation/decorators.js';

/** It has no role, because a quote carries none. */
export class QuoteAuthorDto implements QuoteAuthor {
  @IsOptional()
  @IsLabel()
  id?: string;

  @IsOptional()
  @IsLabel()
  name?: string;
}

export class QuoteDto implements Quote {
  @ApiProperty({ description: "The quoted message's id on its platform." })
  @IsOptional()
  @IsLabel()
  id?: string;

  @IsNonBlankString(MAX_QUOTE_CHARS)
  text!: string;

  @IsOptional()
  @IsNested(QuoteAuthorDto)
  sender?: QuoteAuthor;
}
