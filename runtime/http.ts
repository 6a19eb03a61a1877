import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { Server as HttpsServer } from 'node:https';
import { type AddressInfo, isIPv6 } from 'node:net';
import cookie from '@fastify/cookie';
import swagger from '@fastify/swagger';
import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import Fastify, { type FastifyBaseLogger, type FastifyInstance } from 'fastify';
import { Type } from 'typebox';
import { messageOf, quote, UserError } from '../profile/errors.ts';
import { checkConnection, type Sql } from '../store/database.ts';
import type { Gate } from './access/gate.ts';
import { guardRoutes } from './access/http-guard.ts';
import { FLEET_READ, READ } from './access/needs.ts';
import { documentAccess, REFUSALS, SECURITY_SCHEMES } from './access/openapi.ts';
import { refuseUnreadable, refuseWhileClosing } from './early-refusals.ts';
import { checkJsonInput } from './json-input.ts';
import type { Log } from './log.ts';
import { VERSION } from './package.ts';
import { PROBLEM_TYPE, Problem, sendProblem } from './problems.ts';
import type { Stoppable } from './shutdown.ts';
import type { Telemetry } from './telemetry.ts';

export type Api = FastifyInstance<Server, IncomingMessage, ServerResponse, FastifyBaseLogger, TypeBoxTypeProvider>;

const MAX_HEADER_BYTES = 64 << 10;
const MAX_JSON_BODY_BYTES = 1 << 20;
/** How long requests under way may take to finish at shutdown. */
const DRAIN_MS = 15_000;
/** Anyone may ask for readiness, so one query answers all who ask within this time. */
const READINESS_MS = 100;

const Status = Type.Object({ status: Type.Literal('ok') });

/** An HTTP server with what every service offers: access control, health, metrics, OpenAPI and errors. */
export async function createApi(sql: Sql, gate: Gate, telemetry: Telemetry, log: Log): Promise<Api> {
  // Fastify's own messages below this level would be one for each request.
  const loggerInstance: FastifyBaseLogger = log.child(
    {},
    { level: log.levelVal < log.levels.values.warn ? 'warn' : log.level },
  );
  const { tls } = gate;
  const limits = { maxHeaderSize: MAX_HEADER_BYTES };
  const clientCertificates = { requestCert: tls?.needsClientCertificate, rejectUnauthorized: false };
  const app = Fastify({
    loggerInstance,
    bodyLimit: MAX_JSON_BODY_BYTES,
    requestTimeout: 600_000,
    http: limits,
    ...(tls && ({ https: { ...limits, ...tls.pems, ...clientCertificates } } as object)),
    // Errors then hold the value and its schema, which their sentences name.
    ajv: { customOptions: { verbose: true } },
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: sendProblem,
    clientErrorHandler: refuseUnreadable,
    return503OnClosing: false,
  }).withTypeProvider<TypeBoxTypeProvider>();

  tls?.onRenewed((pems) => (app.server as HttpsServer).setSecureContext(pems));
  app.setErrorHandler(sendProblem);
  app.setNotFoundHandler(({ method, url }) => {
    throw new UserError(
      `There is no route ${method} ${quote(url.split('?')[0])}. /openapi.json lists the routes.`,
      'not-found',
    );
  });
  refuseWhileClosing(app);
  await app.register(cookie);
  guardRoutes(app, gate);
  checkJsonInput(app);
  app.addHook('onRoute', documentAccess);
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Fleetflame', version: VERSION },
      components: { securitySchemes: SECURITY_SCHEMES },
    },
    transformObject: (document) => {
      if (!('openapiObject' in document)) return document.swaggerObject;
      for (const operation of Object.values(document.openapiObject.paths ?? {}).flatMap((path) =>
        Object.values(path ?? {}),
      )) {
        const { responses, security } = operation as {
          responses: { default?: { content: object } };
          security?: object[];
        };
        // A route of another protocol adds that protocol's form of errors.
        const content = { [PROBLEM_TYPE]: { schema: Problem }, ...responses.default?.content };
        const problem = (description: string): object => ({ description, content });
        if (security?.length) Object.assign(responses, { 401: problem(REFUSALS[401]), 403: problem(REFUSALS[403]) });
        Object.assign(responses, { default: problem('An error.') });
      }
      return document.openapiObject;
    },
  });

  let readiness = { check: Promise.resolve(), untilMs: 0 };
  const ok = { status: 'ok' } as const;
  app.get(
    '/healthz',
    { config: { access: 'probe' }, schema: { summary: 'Whether the process runs', response: { 200: Status } } },
    () => ok,
  );
  app.get(
    '/readyz',
    {
      config: { access: 'probe' },
      schema: { summary: 'Whether it can reach its database', response: { 200: Status } },
    },
    async () => {
      if (performance.now() > readiness.untilMs)
        readiness = { check: checkConnection(sql), untilMs: performance.now() + READINESS_MS };
      await readiness.check;
      return ok;
    },
  );
  const metricsText = { content: { 'text/plain': { schema: Type.String() } } };
  app.get(
    '/metrics',
    { config: { access: FLEET_READ }, schema: { summary: 'Metrics for Prometheus', response: { 200: metricsText } } },
    async (_request, reply) => reply.type('text/plain; version=0.0.4').send(await telemetry.prometheusText()),
  );
  app.get('/openapi.json', { config: { access: READ }, schema: { summary: 'This document' } }, () => app.swagger());
  return app;
}

export function hostAndPort(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

export async function listen(app: Api, host: string, port: number): Promise<Stoppable & { url: string }> {
  await app.ready();
  try {
    await app.listen({ host, port });
  } catch (error) {
    await app.close();
    throw new UserError(
      `Cannot serve HTTP on ${hostAndPort(host, port)} (${messageOf(error)}). Choose another --http-port.`,
    );
  }
  return {
    url: `${app.server instanceof HttpsServer ? 'https' : 'http'}://${hostAndPort(host, (app.server.address() as AddressInfo).port)}`,
    stop: async () => {
      const deadline = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS);
      // A connection whose request ends during the drain would otherwise stay open, idle.
      const sweep = setInterval(() => app.server.closeIdleConnections(), 100);
      await app.close();
      clearTimeout(deadline);
      clearInterval(sweep);
    },
  };
}
