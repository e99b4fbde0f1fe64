import { ApiProperty } from '../validation/api-property.js';
import { IsOptional, Matches, ValidateBy } from '../validation/class-validator.js';
import { IsLabel } from '../validation/decorators.js';
import { Normalize } from '../validation/parse-dto.js';

const MEDIA_TYPE_PATTERN = /^\s*[\w.+-]{1,127}\/[\w.+-]{1,127}\s*(;|$)/;
// Node's decoder skips invalid characters and stops at padding, which would store a corrupt file.
const INVALID_BASE64_PATTERN = /[^\w\s+/=-]|=[^=\s]|=\s[=\s]{0,8}[^=\s]/;

export class AttachmentDto {
  @ApiProperty({ description: "The file's name." })
  @IsOptional()
  @IsLabel()
  name?: string;

  @ApiProperty({
    description: 'What the file is. If it is missing or generic, it is detected from the bytes.',
    examples: ['image/png'],
  })
  @IsOptional()
  @Matches(MEDIA_TYPE_PATTERN, { message: 'must be a media type such as image/png' })
  mediaType?: string;

  @ApiProperty({ description: "The file's bytes.", type: 'string', contentEncoding: 'base64' })
  @Normalize(decodeBase64)
  @ValidateBy(
    { name: 'isNonEmptyBuffer', validator: { validate: (value) => Buffer.isBuffer(value) && value.length > 0 } },
    { message: "must be the file's bytes in base64, and not empty; steerq fetches no URL" },
  )
  data!: Buffer;
}

function decodeBase64(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  try {
    const { buffer, byteOffset, length } = Uint8Array.fromBase64(value);
    return Buffer.from(buffer, byteOffset, length);
  } catch {
    // This is several times slower, and accepts base64url too.
    return INVALID_BASE64_PATTERN.test(value) ? value : Buffer.from(value, 'base64');
  }
}
