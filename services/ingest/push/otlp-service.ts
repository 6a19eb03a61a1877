import { type handleUnaryCall, type MethodDefinition, type Server, type StatusObject, status } from '@grpc/grpc-js';
import { type Refusal, UserError } from '../../../profile/errors.ts';
import { ProfilesService } from '../../../proto/gen/outside/otlp_pb.ts';
import type { Log } from '../../../runtime/log.ts';
import { isOutage, outageMessage } from '../../../store/database.ts';
import { grantOf } from '../stream/grpc-guard.ts';
import type { Pushes } from './pushes.ts';

const asItIs = (bytes: Buffer): Buffer => bytes;

/** Messages stay bytes, for a thread to decode. */
export const EXPORT_METHOD: MethodDefinition<Buffer, Buffer> = {
  path: `/${ProfilesService.typeName}/${ProfilesService.method.export.name}`,
  requestStream: false,
  requestSerialize: asItIs,
  requestDeserialize: asItIs,
  responseStream: false,
  responseSerialize: asItIs,
  responseDeserialize: asItIs,
};

const CODES: Partial<Record<Refusal, status>> = {
  unavailable: status.UNAVAILABLE,
  forbidden: status.PERMISSION_DENIED,
};

/** Exporters try again after `UNAVAILABLE`, and give up after the others. */
function statusOf(error: unknown, log: Log): Partial<StatusObject> {
  if (error instanceof UserError) {
    return { code: CODES[error.refusal] ?? status.INVALID_ARGUMENT, details: error.message };
  }
  log.error({ err: error }, 'an export of OpenTelemetry profiles failed');
  return isOutage(error)
    ? { code: status.UNAVAILABLE, details: outageMessage(error) }
    : { code: status.INTERNAL, details: 'The server failed. Its log has the cause.' };
}

export function addOtlpService(server: Server, pushes: Pushes, log: Log): void {
  const exportProfiles: handleUnaryCall<Buffer, Buffer> = async (call, answer) => {
    const body = call.request;
    const hold = pushes.uploads.hold();
    try {
      hold.add(body.length);
      await pushes.take('otlp', grantOf(call), {
        body,
        encoding: 'proto',
        address: call.getPeer().replace(/:\d+$/, ''),
      });
      answer(null, Buffer.alloc(0));
    } catch (error) {
      pushes.noteFailure('otlp', error);
      answer(statusOf(error, log));
    } finally {
      hold.release();
    }
  };
  server.addService({ exportProfiles: EXPORT_METHOD }, { exportProfiles });
}
