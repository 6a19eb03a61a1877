import type { FastifyRequest } from 'fastify';
import { quote, UserError } from '../profile/errors.ts';

/** Validation turns text such as "1e400" into Infinity, and then does not hold it to the schema's bounds. */
export async function refuseInfinities({ params, query, body }: FastifyRequest): Promise<void> {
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
