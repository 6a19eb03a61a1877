import type { RouteShorthandOptions } from 'fastify';
import type { Type } from 'typebox';
import { quote, UserError } from '../../../profile/errors.ts';

/** Refuses fields that the schema lacks. A misspelt `expires` would make a rule for good, and `service` a token for all. */
export function strictJson(schema: Type.TObject): Pick<RouteShorthandOptions, 'onRequest' | 'preValidation'> {
  const known = Object.keys(schema.properties);
  return {
    onRequest: async ({ headers }) => {
      if (/^application\/json\s*(;|$)/i.test(headers['content-type'] ?? '')) return;
      throw Object.assign(new Error('Not JSON'), { statusCode: 415 });
    },
    preValidation: async ({ body }) => {
      const unknown = body instanceof Object ? Object.keys(body).find((name) => !known.includes(name)) : undefined;
      if (unknown) throw new UserError(`There is no field ${quote(unknown)}. The fields are: ${known.join(', ')}.`);
    },
  };
}
