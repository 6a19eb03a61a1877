import { inflateRawSync } from 'node:zlib';
import { fromBinary } from '@bufbuild/protobuf';
import { Fields } from '../../profile/protobuf-fields.ts';
import { type StreamRequest, StreamRequestSchema } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { MAX_MESSAGE_BYTES } from '../../proto/ingest-service.ts';
import { ReceivedStacks } from './read-stacks.ts';

const { stacks: STACKS, deflatedStacks: DEFLATED_STACKS } = StreamRequestSchema.field;

export interface IngestRequest {
  message:
    | Exclude<StreamRequest['message'], { case: 'stacks' | 'deflatedStacks' | 'deflatedWindow' }>
    | { case: 'stacks'; value: ReceivedStacks };
}

/** Decodes a `StreamRequest`. Stacks come out the same, deflated or not. */
export function readRequest(bytes: Buffer): IngestRequest {
  for (const fields = new Fields(bytes); fields.next(); fields.ignore()) {
    if (fields.number !== STACKS.number && fields.number !== DEFLATED_STACKS.number) continue;
    const { position, end } = fields.message();
    const content = bytes.subarray(position, end);
    const plain =
      fields.number === STACKS.number ? content : inflateRawSync(content, { maxOutputLength: MAX_MESSAGE_BYTES });
    return { message: { case: 'stacks', value: new ReceivedStacks(plain) } };
  }
  return fromBinary(StreamRequestSchema, bytes) as IngestRequest;
}
