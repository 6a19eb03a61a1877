import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { type Refusal, UserError } from '../profile/errors.ts';
import { isOutage, outageMessage } from '../store/database.ts';
import { schemaFault } from './schema-faults.ts';

export const PROBLEM_TYPE = 'application/problem+json';

export const Problem = Type.Object(
  {
    title: Type.String(),
    status: Type.Integer(),
    detail: Type.String({ description: 'The cause, and what to try.' }),
    nearest: Type.Optional(
      Type.Array(Type.String(), {
        description: 'If a service, type or function does not exist: the names most like it.',
      }),
    ),
  },
  { description: 'An error, as in RFC 9457.' },
);

const STATUS_OF: Record<Refusal, number> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  'over-budget': 422,
  unavailable: 503,
};

function describe(error: FastifyError, request: FastifyRequest): [status: number, detail: string] {
  if (error instanceof UserError) return [STATUS_OF[error.refusal], error.message];
  if (error.validation) return [400, schemaFault(error, request.routeOptions.url)];
  if (error.statusCode === 413) {
    return [
      413,
      `The body is larger than ${request.routeOptions.bodyLimit / 2 ** 20} MB, the limit of this route. Send less at once.`,
    ];
  }
  if (error.statusCode === 415) return [415, 'Send the body with the header "Content-Type: application/json".'];
  if (error.statusCode && error.statusCode < 500) return [error.statusCode, error.message];
  // The client left while its answer was being made. Nobody reads this one.
  if (error.code === 'ERR_STREAM_PREMATURE_CLOSE' && request.socket.destroyed) return [400, 'The client has left.'];
  request.log.error({ err: error, route: request.routeOptions.url }, 'a request failed');
  if (isOutage(error)) return [503, outageMessage(error)];
  return [500, 'The server failed. Its log has the cause.'];
}

export function problemText(status: number, detail: string, nearest?: string[]): string {
  return JSON.stringify({ title: STATUS_CODES[status], status, detail, nearest });
}

export function sendProblem(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  const [status, detail] = describe(error, request);
  // Naming Basic too would have browsers put their own dialog over the sign-in page.
  if (status === 401) reply.header('www-authenticate', 'Bearer realm="fleetflame"');
  if (status === 503) reply.header('retry-after', '2');
  const nearest = error instanceof UserError ? error.nearest : undefined;
  reply
    .status(status)
    .type(PROBLEM_TYPE)
    .send(problemText(status, detail, nearest));
}
