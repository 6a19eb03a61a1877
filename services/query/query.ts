import compress from '@fastify/compress';
import type { FastifyReply, FastifyRequest, RouteOptions, RouteShorthandOptions } from 'fastify';
import { type TObject, type TSchema, Type } from 'typebox';
import { quote, UserError } from '../../profile/errors.ts';
import type { Keyring } from '../../runtime/access/keyring.ts';
import { drainRefusedBodies, sendConnectErrors } from '../../runtime/foreign-routes.ts';
import type { Api } from '../../runtime/http.ts';
import type { Sql } from '../../store/database.ts';
import { type Route, urlOf } from './routes/route.ts';
import { ROUTES } from './routes/table.ts';
import { addWebRoutes } from './routes/web-routes.ts';
import { ViewPool, type ViewPoolSettings } from './view-pool.ts';

function strictJson(schema: TObject): Pick<RouteShorthandOptions, 'onRequest' | 'preValidation'> {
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

/** Views hand their parameters on whole, so one that the route does not declare would act without being checked. */
function declared(schema: TSchema | undefined, given: unknown): unknown {
  if (!schema) return given;
  const { properties } = schema as TObject;
  return Object.fromEntries(Object.entries(given as object).filter(([name]) => Object.hasOwn(properties, name)));
}

function schemaOf({ summary, query, params, body, answer, file, status }: Route): RouteOptions['schema'] {
  const response = status === 204 ? Type.Null() : (answer ?? file);
  return {
    ...(summary ? { summary } : { hide: true }),
    ...(query && { querystring: query }),
    ...(params && { params }),
    ...(body && { body }),
    ...(response && { response: { [status ?? 200]: response } }),
  };
}

/** Adds the query service's routes and the dashboard. Its threads stop when `app` closes. */
export async function addQueryRoutes(app: Api, sql: Sql, keyring: Keyring, settings: ViewPoolSettings): Promise<void> {
  const views = new ViewPool(settings);
  app.addHook('onClose', () => views.stop());
  await app.register(compress, { encodings: ['gzip'], zlibOptions: { level: 1 }, globalDecompression: false });

  function add(scope: Api, route: Route): void {
    const { method, access, status, isStrict, options } = route;
    async function handler(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
      const { params, grant } = request;
      const query = declared(route.query, request.query);
      const body = declared(route.view && route.body, request.body);
      const view = (input: unknown): Promise<unknown> => views.run(route, input, reply);
      const answer = await route.handle({ query, params, body, grant, request, reply, sql, keyring, view });
      return status ? reply.code(status).send(status === 204 ? null : answer) : answer;
    }
    const checks = isStrict && strictJson(route.body as TObject);
    scope.route({
      method,
      url: urlOf(route.path),
      config: { access },
      schema: schemaOf(route),
      ...checks,
      ...options,
      handler,
    });
  }

  for (const route of ROUTES.filter(({ isConnect }) => !isConnect)) add(app, route);
  app.register(async (scope: Api) => {
    sendConnectErrors(scope);
    drainRefusedBodies(scope);
    // Messages stay bytes here, since coding a large one would stall every other request.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    for (const route of ROUTES.filter(({ isConnect }) => isConnect)) add(scope, route);
  });
  await addWebRoutes(app);
}
