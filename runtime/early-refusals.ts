import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { ConnectionError, FastifyInstance } from 'fastify';
import { UserError } from '../profile/errors.ts';
import { PROBLEM_TYPE, problemText } from './problems.ts';

// Fastify would answer these itself, in a form that the OpenAPI document does not promise.

const UNREADABLE: Record<string, [status: number, detail: string]> = {
  HPE_HEADER_OVERFLOW: [431, 'The URL and headers are too long. Shorten them; a flame graph can be asked for by POST.'],
  ERR_HTTP_REQUEST_TIMEOUT: [408, 'The request took too long to arrive. Send it again, or in parts.'],
};

/** Answers a request that Node's parser gave up on. */
export function refuseUnreadable({ code }: ConnectionError, socket: Socket): void {
  const [status, detail] = UNREADABLE[code] ?? [400, 'The request is not valid HTTP. Percent-encode its URL.'];
  const body = problemText(status, detail);
  const headers = `content-type: ${PROBLEM_TYPE}\r\ncontent-length: ${body.length}\r\nconnection: close`;
  if (socket.writable) socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`);
  socket.destroy();
}

/** Turns away requests that come on an open connection during the drain. */
export function refuseWhileClosing(app: FastifyInstance): void {
  let isClosing = false;
  app.addHook('preClose', async () => {
    isClosing = true;
  });
  app.addHook('onRequest', async () => {
    if (isClosing) throw new UserError('The server is stopping. Try again shortly.', 'unavailable');
  });
}
