import { ApiProperty } from '#libs/ingestion';
import { ApiSchema } from './openapi.decorators.js';

/** An RFC 9457 problem document. */
@ApiSchema('Problem')
export class ProblemResponse {
  @ApiProperty() type!: string;
  @ApiProperty() title!: string;
  @ApiProperty() status!: number;
  @ApiProperty() detail!: string;
  @ApiProperty() code!: string;
}
