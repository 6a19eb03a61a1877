import { inflateRawSync } from 'node:zlib';
import { create, type DescMessage, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import {
  IngestService,
  StacksSchema,
  type StreamRequest,
  StreamRequestSchema,
  type StreamResponse,
  StreamResponseSchema,
} from './gen/fleetflame/v1/ingest_pb.ts';

export const PROTOCOL_VERSION = 1;
/** In Hello: the daemon obeys `Control`. In Welcome: the server sends it. */
export const CONTROL_CAPABILITY = 'control';
export const MAX_WINDOW_STACKS = 100_000;
const MAX_MESSAGE_BYTES = 4 << 20;

export type RequestInit = MessageInitShape<typeof StreamRequestSchema>;
export type ResponseInit = MessageInitShape<typeof StreamResponseSchema>;

/** A request as the server gets it: deflated stacks have become plain ones. */
export interface InflatedRequest {
  message: Exclude<StreamRequest['message'], { case: 'deflatedStacks' }>;
}

function serializer<Schema extends DescMessage>(schema: Schema): (message: MessageInitShape<Schema>) => Buffer {
  return (message) => {
    const bytes = toBinary(schema, create(schema, message));
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  };
}

function deserializeRequest(bytes: Buffer): InflatedRequest {
  const { message } = fromBinary(StreamRequestSchema, bytes);
  if (message.case !== 'deflatedStacks') return { message };
  const stacks = inflateRawSync(message.value, { maxOutputLength: MAX_MESSAGE_BYTES });
  return { message: { case: 'stacks', value: fromBinary(StacksSchema, stacks) } };
}

/** The stream as grpc-js describes a method, for both its client and its server. */
export const STREAM_METHOD = {
  path: `/${IngestService.typeName}/${IngestService.method.stream.name}`,
  requestStream: true,
  responseStream: true,
  requestSerialize: serializer(StreamRequestSchema),
  requestDeserialize: deserializeRequest,
  responseSerialize: serializer(StreamResponseSchema),
  responseDeserialize: (bytes: Buffer): StreamResponse => fromBinary(StreamResponseSchema, bytes),
};
