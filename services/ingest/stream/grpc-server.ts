import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Server, ServerInterceptingCall, type ServerInterceptor, status } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation, protoPath as healthProtoPath } from 'grpc-health-check';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { IngestService } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { ProfilesService } from '../../../proto/gen/outside/otlp_pb.ts';
import { MAX_MESSAGE_BYTES, STREAM_METHOD } from '../../../proto/ingest-service.ts';
import type { Gate } from '../../../runtime/access/gate.ts';
import { type Access, INGEST } from '../../../runtime/access/needs.ts';
import { hostAndPort } from '../../../runtime/http.ts';
import type { Log } from '../../../runtime/log.ts';
import { packagePath } from '../../../runtime/package.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import type { Sql } from '../../../store/database.ts';
import type { Quotas } from '../../../store/write/commit.ts';
import { WindowWriter } from '../../../store/write/window-writer.ts';
import { IngestMetrics } from '../metrics.ts';
import { MAX_PUSH_BYTES } from '../push/limits.ts';
import { addOtlpService } from '../push/otlp-service.ts';
import type { Pushes } from '../push/pushes.ts';
import { DaemonStream, DRAIN_GRACE_MS, type StreamCall } from './daemon-stream.ts';
import { grantOf, guardCalls, serverCredentials } from './grpc-guard.ts';
import type { Intake } from './pending-windows.ts';
import { type IngestRequest, readRequest } from './read-request.ts';
import { WriteQueue } from './write-queue.ts';

export interface IngestSettings {
  gate: Gate;
  grpcPort: number;
  quotas: Quotas;
  /** For windows that await their commit, and as much again for the cache of known stacks. */
  memoryBytes: number;
  maxStreamAgeMs: number;
  /** For the link that `run` prints. Empty while it is not known. */
  dashboardUrl(): string;
}

const HEALTH_NAMES = ['', IngestService.typeName];
const ACCESS: Record<string, Access> = {
  [IngestService.typeName]: INGEST,
  [ProfilesService.typeName]: INGEST,
  'grpc.reflection.v1.ServerReflection': INGEST,
  'grpc.reflection.v1alpha.ServerReflection': INGEST,
  'grpc.health.v1.Health': 'public',
};
/** Time for the last replies to leave before connections close. */
const LINGER_MS = 500;

/** gRPC has one limit on messages for a whole port, which is that of pushes. A daemon's are held to less, unread. */
const TOO_LARGE: IngestRequest = { message: { case: undefined } };

function readWithinLimit(bytes: Buffer): IngestRequest {
  return bytes.length > MAX_MESSAGE_BYTES ? TOO_LARGE : readRequest(bytes);
}

const refuseTooLarge: ServerInterceptor = (_, call) => {
  const details = `A message is larger than ${MAX_MESSAGE_BYTES >> 20} MiB.`;
  return new ServerInterceptingCall(call, {
    start: (listen) =>
      listen({
        onReceiveMessage: (message, next) =>
          message === TOO_LARGE ? call.sendStatus({ code: status.RESOURCE_EXHAUSTED, details }) : next(message),
      }),
  });
};

export async function startGrpcServer(
  settings: IngestSettings,
  sql: Sql,
  pushes: Pushes,
  log: Log,
): Promise<Stoppable & { address: string }> {
  const metrics = new IngestMetrics();
  const writer = new WindowWriter(sql, settings.quotas, settings.memoryBytes);
  const intake: Intake = {
    writer,
    queue: new WriteQueue(writer),
    metrics,
    log,
    heldBytes: 0,
    heldBytesByService: new Map(),
    maxHeldBytes: settings.memoryBytes,
    lastFailureLogMs: 0,
    dashboardUrl: settings.dashboardUrl,
  };
  metrics.heldBytes.addCallback((result) => result.observe(intake.heldBytes));

  const server = new Server({
    'grpc.keepalive_time_ms': 60_000,
    'grpc.max_concurrent_streams': 100,
    'grpc.max_receive_message_length': MAX_PUSH_BYTES,
    interceptors: [guardCalls(settings.gate.keyring, ACCESS), refuseTooLarge],
  });
  const streams = new Set<DaemonStream>();
  const accept = (call: StreamCall): void => {
    const stream = new DaemonStream(call, intake, sql, settings.maxStreamAgeMs, grantOf(call));
    streams.add(stream);
    metrics.streams.add(1);
    call.once('close', () => {
      streams.delete(stream);
      metrics.streams.add(-1);
    });
  };
  server.addService({ stream: { ...STREAM_METHOD, requestDeserialize: readWithinLimit } }, { stream: accept });
  addOtlpService(server, pushes, log);
  const health = new HealthImplementation(Object.fromEntries(HEALTH_NAMES.map((name) => [name, 'SERVING'])));
  health.addToServer(server);
  const definitions = loadSync([IngestService.file.proto.name, healthProtoPath], {
    includeDirs: [packagePath('proto')],
    keepCase: true,
  });
  new ReflectionService(definitions).addToServer(server);

  const wanted = hostAndPort(settings.gate.host, settings.grpcPort);
  const port = await promisify(server.bindAsync.bind(server))(wanted, serverCredentials(settings.gate.tls)).catch(
    (error) => {
      throw new UserError(`Cannot serve gRPC on ${wanted} (${messageOf(error)}). Choose another --grpc-port.`);
    },
  );
  return {
    address: hostAndPort(settings.gate.host, port),
    stop: async () => {
      for (const name of HEALTH_NAMES) health.setStatus(name, 'NOT_SERVING');
      for (const stream of streams) stream.drain();
      const closed = promisify(server.tryShutdown.bind(server))();
      // Only daemons are waited for: a health watcher never leaves by itself.
      for (const endMs = Date.now() + DRAIN_GRACE_MS + LINGER_MS; streams.size > 0 && Date.now() < endMs; )
        await sleep(50);
      await Promise.race([closed, sleep(LINGER_MS, undefined, { ref: false })]);
      server.forceShutdown();
    },
  };
}
