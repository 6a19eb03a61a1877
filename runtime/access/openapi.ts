import type { FastifySchema, RouteOptions } from 'fastify';
import { COOKIE } from './browsers.ts';
import { describeNeed, FLEET_ADMIN } from './needs.ts';

export const SECURITY_SCHEMES = {
  bearer: { type: 'http', scheme: 'bearer', description: 'A token. A server without tokens needs none.' },
  basic: { type: 'http', scheme: 'basic', description: 'Any user name, and a token as the password.' },
  cookie: { type: 'apiKey', in: 'cookie', name: COOKIE, description: 'Set by `POST /api/v1/session`.' },
} as const;

export const REFUSALS = {
  401: 'The token is missing, unknown or revoked.',
  403: "The token lacks the scope or the service, a client certificate is needed, or another site's page sent this.",
};

/** Puts what a route needs into its schema, which OpenAPI is made from. */
export function documentAccess(route: RouteOptions): void {
  const access = route.config?.access ?? FLEET_ADMIN;
  const added: FastifySchema =
    typeof access === 'string'
      ? { security: [] }
      : {
          security: Object.keys(SECURITY_SCHEMES).map((name) => ({ [name]: [] })),
          description: `Needs ${describeNeed(access)}.`,
        };
  route.schema = { ...added, ...route.schema };
}
