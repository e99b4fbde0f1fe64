import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { MetricsService } from '#libs/telemetry';
import { createProblem, getProblemCode, sendProblem } from './problem.js';

@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly metrics: MetricsService) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    const problem = createProblem(error, reply.request);
    this.metrics.countRejection(getProblemCode(problem));
    sendProblem(reply, problem);
  }
}
