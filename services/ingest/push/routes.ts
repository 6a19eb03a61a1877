import { status as GrpcStatus } from '@grpc/grpc-js';
import { Type } from 'typebox';
import { encodeMessage } from '../../../profile/formats/protobuf-messages.ts';
import { StatusSchema } from '../../../proto/gen/outside/otlp_pb.ts';
import { PusherService } from '../../../proto/gen/outside/push_pb.ts';
import { INGEST } from '../../../runtime/access/needs.ts';
import {
  bytesOf,
  CONNECT_TYPE,
  drainRefusedBodies,
  encodingOf,
  rewriteProblems,
  sendConnectErrors,
  sendMessage,
} from '../../../runtime/foreign-routes.ts';
import type { Api } from '../../../runtime/http.ts';
import type { Log } from '../../../runtime/log.ts';
import type { ImportSettings } from '../import/import-thread.ts';
import type { Uploads } from '../import/uploads.ts';
import { IngestQuery } from './ingest-api.ts';
import { MAX_PUSH_BYTES as bodyLimit } from './limits.ts';
import { Pushes } from './pushes.ts';

const config = { access: INGEST };
const OTLP_TYPE = 'application/x-protobuf';
const GRPC_CODES: Record<number, GrpcStatus> = {
  401: GrpcStatus.UNAUTHENTICATED,
  403: GrpcStatus.PERMISSION_DENIED,
  500: GrpcStatus.INTERNAL,
  503: GrpcStatus.UNAVAILABLE,
};

function addIngestRoutes(scope: Api, pushes: Pushes): void {
  const schema = { summary: "Store a push of one of Pyroscope's clients", querystring: IngestQuery };
  for (const path of ['/ingest', '/pyroscope/ingest']) {
    scope.post(path, { bodyLimit, config, schema }, async (request, reply) => {
      const contentType = request.headers['content-type'] ?? '';
      await pushes.take('ingest', request.grant, {
        body: bytesOf(request),
        contentType,
        parameters: { ...request.query },
        address: request.ip,
      });
      // pyroscope-go takes even 204 for a failure.
      return reply.status(200).send();
    });
  }
}

function addPusherRoute(scope: Api, pushes: Pushes): void {
  sendConnectErrors(scope);
  scope.post(
    `/${PusherService.typeName}/Push`,
    { bodyLimit, config, schema: { hide: true } },
    async (request, reply) => {
      await pushes.take('push.v1', request.grant, {
        body: bytesOf(request),
        encoding: encodingOf(request, CONNECT_TYPE),
        address: request.ip,
      });
      return sendMessage(reply, CONNECT_TYPE);
    },
  );
}

function addOtlpRoute(scope: Api, pushes: Pushes): void {
  rewriteProblems(scope, (message, reply) => {
    const encoding = reply.request.headers['content-type']?.startsWith(OTLP_TYPE) ? 'proto' : 'json';
    const code = GRPC_CODES[reply.statusCode] ?? GrpcStatus.INVALID_ARGUMENT;
    reply.type(encoding === 'proto' ? OTLP_TYPE : 'application/json');
    return Buffer.from(encodeMessage(StatusSchema, { code, message }, encoding));
  });
  const service = Type.Optional(Type.String({ description: 'For profiles whose resource has no `service.name`.' }));
  const inBothEncodings = (json: Type.TObject): object => ({
    content: { 'application/json': { schema: json }, [OTLP_TYPE]: { schema: Type.String({ format: 'binary' }) } },
  });
  const response = {
    200: inBothEncodings(Type.Object({})),
    default: inBothEncodings(Type.Object({ code: Type.Integer(), message: Type.String() })),
  };
  const schema = { summary: 'Store OpenTelemetry profiles', querystring: Type.Object({ service }), response };
  scope.post('/v1development/profiles', { bodyLimit, config, schema }, async (request, reply) => {
    const encoding = encodingOf(request, OTLP_TYPE);
    await pushes.take('otlp', request.grant, {
      body: bytesOf(request),
      encoding,
      service: request.query.service,
      address: request.ip,
    });
    return sendMessage(reply, OTLP_TYPE);
  });
}

/** Each protocol has a scope of its own, since each has its own form of errors. */
export function addPushRoutes(app: Api, uploads: Uploads, settings: ImportSettings, log: Log): Pushes {
  const pushes = new Pushes(uploads, settings, log);
  app.addHook('onClose', () => pushes.stop());
  const routes = [
    ['ingest', addIngestRoutes],
    ['push.v1', addPusherRoute],
    ['otlp', addOtlpRoute],
  ] as const;
  for (const [protocol, addRoutes] of routes) {
    app.register(async (scope: Api) => {
      uploads.acceptRawBodies(scope);
      scope.addHook('onError', async (_request, _reply, error) => pushes.noteFailure(protocol, error));
      drainRefusedBodies(scope);
      addRoutes(scope, pushes);
    });
  }
  return pushes;
}
