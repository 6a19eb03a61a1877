import type { FastifySchema, RouteOptions } from 'fastify';
import { describeNeed, FLEET_ADMIN } from './needs.ts';

export const SECURITY_SCHEMES = {
  bearer: { type: 'http', scheme: 'bearer', description: 'A token, or the local key of a server without tokens.' },
  basic: { type: 'http', scheme: 'basic', description: 'Any user name, and a token as the password.' },
} as const;

export const REFUSALS = {
  401: 'The token is missing, unknown or revoked.',
  403: "The token lacks the scope or the service, the local key or a client certificate is needed, or another site's page sent this.",
};

/** Puts what a route needs into its schema, which OpenAPI is made from. */
export function documentAccess(route: RouteOptions): void {
  const access = route.config?.access ?? FLEET_ADMIN;
  const added: FastifySchema =
    typeof access === 'string'
      ? { security: [] }
      : {
          security: Object.keys(SECURITY_SCHEMES).map((name) => ({ [name]: [] })),
          description: `Needs ${describeNeed(access)}.${access.needsLocalKey ? ' A server without tokens needs its local key.' : ''}`,
        };
  route.schema = { ...added, ...route.schema };
}
