import { ApiProperty } from '#libs/ingestion';

export class ProbeResponse {
  @ApiProperty() status!: string;
}
