import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { BadRequestException, HttpException } from '@nestjs/common';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { logger } from '#libs/common/logger';
import { StorageUnavailableError } from '#libs/redis';
import { CommandRejectedError } from '#libs/session';
import type { ProblemResponse } from './problem.response.js';

const PROBLEM_CONTENT_TYPE = 'application/problem+json; charset=utf-8';

const STATUS_BY_REJECTION_CODE: Record<CommandRejectedError['code'], number> = {
  invalid: 400,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'cursor-expired': 410,
  'cursor-lost': 410,
  'too-large': 413,
  'queue-full': 429,
  'rate-limited': 429,
};

const DEFAULT_CODE_BY_STATUS: Record<number, string> = {
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not-found',
  413: 'too-large',
  431: 'too-large',
  500: 'internal',
  503: 'unavailable',
};

const PROBLEM_BY_PARSER_ERROR: Record<string, Problem> = {
  HPE_HEADER_OVERFLOW: { status: 431, detail: 'The URL and headers are too large.' },
  ERR_HTTP_REQUEST_TIMEOUT: { status: 408, detail: 'The request took too long to arrive.' },
};

interface Problem {
  status: number;
  detail: string;
  code?: string;
  retryAfterMs?: number;
}

export function getProblemCode({ status, code }: Problem): string {
  return code ?? DEFAULT_CODE_BY_STATUS[status] ?? 'invalid';
}

function serializeProblem(problem: Problem): string {
  const { status, detail } = problem;
  const document: ProblemResponse = {
    type: 'about:blank',
    title: STATUS_CODES[status]!,
    status,
    detail,
    code: getProblemCode(problem),
  };
  return JSON.stringify(document);
}

export function createProblem(error: unknown, request: FastifyRequest): Problem {
  if (error instanceof CommandRejectedError) {
    const { code, message, retryAfterMs } = error;
    return { status: STATUS_BY_REJECTION_CODE[code], detail: message, code, retryAfterMs };
  }
  if (error instanceof StorageUnavailableError) return { status: 503, detail: error.message };
  if (error instanceof HttpException) {
    const isBodyTooLarge = (error.cause as FastifyError | undefined)?.code === 'FST_ERR_CTP_BODY_TOO_LARGE';
    return {
      status: error.getStatus(),
      detail: isBodyTooLarge ? `The body is over ${request.routeOptions.bodyLimit} bytes.` : error.message,
    };
  }
  logger.error({ err: error }, 'A request failed');
  return { status: 500, detail: "Something went wrong in steerq. The server's log has the cause." };
}

/** For errors that do not reach `ProblemFilter`. */
export function sendError(reply: FastifyReply, error: unknown): void {
  sendProblem(reply, createProblem(error, reply.request));
}

export function sendProblem(reply: FastifyReply, problem: Problem): void {
  const { status, retryAfterMs } = problem;
  // Fastify would close the connection, and a client that is still sending would get EPIPE instead of the response.
  if (status === 413) reply.removeHeader('connection');
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  // `queue-full` has no Retry-After, because the time until the queue shrinks is unknown.
  if (problem.code === 'rate-limited' || status === 503) setRetryAfter(reply, retryAfterMs);
  void reply.code(status).type(PROBLEM_CONTENT_TYPE).send(serializeProblem(problem));
}

export function setRetryAfter(reply: FastifyReply, delayMs = 1000): FastifyReply {
  return reply.header('retry-after', Math.max(1, Math.ceil(delayMs / 1000)));
}

export function handleMalformedUrl(_error: FastifyError, _request: FastifyRequest, reply: FastifyReply): void {
  sendError(reply, new BadRequestException('The path is not percent-encoded UTF-8. Write "%" as "%25".'));
}

/** Responds to a request that Node's HTTP parser rejected, which has no request object. */
export function handleClientError(error: Error & { code: string }, socket: Socket): void {
  const problem = PROBLEM_BY_PARSER_ERROR[error.code] ?? {
    status: 400,
    detail: `The request is not valid HTTP (${error.code}).`,
  };
  const body = serializeProblem(problem);
  const headerLines = [
    `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}`,
    `Content-Type: ${PROBLEM_CONTENT_TYPE}`,
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
  ];
  if (socket.writable) socket.write(`${headerLines.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}
