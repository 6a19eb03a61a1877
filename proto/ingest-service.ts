import { create, type DescMessage, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import {
  IngestService,
  StreamRequestSchema,
  type StreamResponse,
  StreamResponseSchema,
} from './gen/fleetflame/v1/ingest_pb.ts';

export const PROTOCOL_VERSION = 3;
/** Both sides announce it, since those of release 0.1.0 look for it before they send or await `Control`. */
export const CONTROL_CAPABILITY = 'control';
export const MAX_WINDOW_STACKS = 100_000;
export const MAX_MESSAGE_BYTES = 4 << 20;

export type RequestInit = MessageInitShape<typeof StreamRequestSchema>;
export type ResponseInit = MessageInitShape<typeof StreamResponseSchema>;

function serializer<Schema extends DescMessage>(schema: Schema): (message: MessageInitShape<Schema>) => Buffer {
  return (message) => {
    const bytes = toBinary(schema, create(schema, message));
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  };
}

/** The stream as grpc-js describes a method, for both its client and its server. The server adds its own decoder. */
export const STREAM_METHOD = {
  path: `/${IngestService.typeName}/${IngestService.method.stream.name}`,
  requestStream: true,
  responseStream: true,
  requestSerialize: serializer(StreamRequestSchema),
  responseSerialize: serializer(StreamResponseSchema),
  responseDeserialize: (bytes: Buffer): StreamResponse => fromBinary(StreamResponseSchema, bytes),
};
