import { inflateRawSync } from 'node:zlib';
import { fromBinary } from '@bufbuild/protobuf';
import {
  StacksSchema,
  type StreamRequest,
  StreamRequestSchema,
  WindowSchema,
} from '../../proto/gen/fleetflame/v1/ingest_pb.ts';

/** Reads a daemon's request with the generated code alone. Deflated messages become plain ones. */
export function decodeRequest(bytes: Buffer): StreamRequest {
  const request = fromBinary(StreamRequestSchema, bytes);
  if (request.message.case === 'deflatedStacks') {
    request.message = { case: 'stacks', value: fromBinary(StacksSchema, inflateRawSync(request.message.value)) };
  } else if (request.message.case === 'deflatedWindow') {
    request.message = { case: 'window', value: fromBinary(WindowSchema, inflateRawSync(request.message.value)) };
  }
  return request;
}
