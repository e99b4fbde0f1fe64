import { ApiProperty } from '#libs/ingestion';
import type { Stats, StatsPoint, WorkerStats } from '#libs/session';
import { ApiSchema } from '../http/openapi.decorators.js';

class WorkerResponse implements WorkerStats {
  @ApiProperty() id!: string;
  @ApiProperty() host!: string;
  @ApiProperty() pid!: number;
  @ApiProperty() startedAt!: number;
  @ApiProperty() runs!: number;
  @ApiProperty() capacity!: number;
}

class BacklogResponse {
  @ApiProperty() sessions!: number;
  @ApiProperty() oldestMs!: number;
  @ApiProperty() undelivered!: number;
  @ApiProperty() delayed!: number;
}

class PointResponse implements StatsPoint {
  @ApiProperty() at!: number;
  @ApiProperty() accepted!: number;
  @ApiProperty() answered!: number;
  @ApiProperty() failed!: number;
  @ApiProperty() waited!: number;
  @ApiProperty() waitMs!: number;
  @ApiProperty() maxWaitMs!: number;
}

@ApiSchema('Stats')
export class StatsResponse implements Stats {
  @ApiProperty() at!: number;
  @ApiProperty() stepMs!: number;
  @ApiProperty({ items: WorkerResponse }) workers!: WorkerResponse[];
  @ApiProperty() backlog!: BacklogResponse;
  @ApiProperty({ items: PointResponse }) points!: PointResponse[];
}
