import { isUtf8 } from 'node:buffer';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { quote, UserError } from '../profile/errors.ts';

function jsonText({ headers }: FastifyRequest, bytes: Buffer): string | UserError {
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  if (isGzip || !/^(identity)?$/i.test(headers['content-encoding'] ?? ''))
    return new UserError('The body is compressed. Send JSON as it is: only profiles may be gzipped.');
  // Decoding would turn each such byte into U+FFFD, and that would be stored.
  if (!isUtf8(bytes)) return new UserError('The body is not UTF-8 text. Save it as UTF-8, and send it again.');
  return bytes.toString();
}

/** Validation turns text such as "1e400" into Infinity, and then does not hold it to the schema's bounds. */
async function refuseInfinities({ params, query, body }: FastifyRequest): Promise<void> {
  // Not by recursion, since a body may be nested to any depth.
  const unread = [params, query, body];
  for (const holder of unread) {
    if (typeof holder !== 'object' || holder === null || ArrayBuffer.isView(holder)) continue;
    for (const [name, value] of Object.entries(holder)) {
      if (typeof value === 'object') unread.push(value);
      else if (typeof value === 'number' && !Number.isFinite(value)) {
        throw new UserError(`The number in ${quote(name)} is out of range. /openapi.json gives its bounds.`);
      }
    }
  }
}

/** Refuses what Fastify's own parser and validation would quietly change or misname. */
export function checkJsonInput(app: FastifyInstance): void {
  const parse = app.getDefaultJsonParser('error', 'error');
  app.addContentTypeParser<Buffer>('application/json', { parseAs: 'buffer' }, (request, bytes, done) => {
    const text = jsonText(request, bytes);
    if (text instanceof UserError) done(text);
    else parse(request, text, done);
  });
  app.addHook('preHandler', refuseInfinities);
}
