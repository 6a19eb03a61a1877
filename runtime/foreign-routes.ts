import type { FastifyReply, FastifyRequest } from 'fastify';
import { quote, UserError } from '../profile/errors.ts';
import type { Encoding } from '../profile/formats/protobuf-messages.ts';
import type { Api } from './http.ts';
import { PROBLEM_TYPE } from './problems.ts';

const CONNECT_CODES: Record<number, string> = {
  401: 'unauthenticated',
  403: 'permission_denied',
  404: 'not_found',
  422: 'resource_exhausted',
  429: 'resource_exhausted',
  500: 'internal',
  503: 'unavailable',
};

export function bytesOf({ body }: FastifyRequest): Uint8Array {
  return Buffer.isBuffer(body) ? body : new Uint8Array();
}

/** How a request's message is written. Protocols differ in what they call protobuf. */
export function encodingOf({ headers }: FastifyRequest, protoType: string): Encoding {
  const type = (headers['content-type'] ?? '').split(';')[0].trim().toLowerCase();
  if (type === 'application/json') return 'json';
  if (type === protoType) return 'proto';
  throw new UserError(`The content type ${quote(type)} is not known here. Send ${protoType} or application/json.`);
}

/** Answers in the request's encoding. Without `encoded`, with an empty message. */
export function sendMessage(reply: FastifyReply, protoType: string, encoded?: Uint8Array): FastifyReply {
  const isJson = encodingOf(reply.request, protoType) === 'json';
  const bytes = encoded ?? Buffer.from(isJson ? '{}' : '');
  return reply
    .type(isJson ? 'application/json' : protoType)
    .send(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** Puts a scope's errors in another protocol's form, without which its clients drop the explanation. */
export function rewriteProblems(scope: Api, rewrite: (detail: string, reply: FastifyReply) => string | Buffer): void {
  scope.addHook('onSend', async (_request, reply, payload) => {
    if (typeof payload !== 'string' || !String(reply.getHeader('content-type')).startsWith(PROBLEM_TYPE))
      return payload;
    return rewrite((JSON.parse(payload) as { detail: string }).detail, reply);
  });
}

/**
 * Has the rest of a refused body read and dropped. If the connection closed instead, a client that is still sending
 * would see a broken pipe rather than the reason, and try again.
 */
export function drainRefusedBodies(scope: Api): void {
  scope.addHook('onError', async (_request, reply) => {
    if (reply.getHeader('connection') === 'close') reply.header('connection', 'keep-alive');
  });
}

export const CONNECT_TYPE = 'application/proto';

export function sendConnectErrors(scope: Api): void {
  rewriteProblems(scope, (message, reply) => {
    reply.type('application/json');
    return JSON.stringify({ code: CONNECT_CODES[reply.statusCode] ?? 'invalid_argument', message });
  });
}
