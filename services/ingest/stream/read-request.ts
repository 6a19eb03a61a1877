import { inflateRawSync } from 'node:zlib';
import { fromBinary } from '@bufbuild/protobuf';
import { Fields } from '../../../profile/protobuf-fields.ts';
import { type StreamRequest, StreamRequestSchema } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { MAX_MESSAGE_BYTES } from '../../../proto/ingest-service.ts';

const { window, deflatedWindow, stacks, deflatedStacks } = StreamRequestSchema.field;

/** A `Window` or `Stacks` that is not yet read. Both have their ticket as their first field. */
export interface Ticketed {
  ticket: number;
  bytes: Buffer;
}

export interface IngestRequest {
  message:
    | Exclude<StreamRequest['message'], { case: 'window' | 'deflatedWindow' | 'stacks' | 'deflatedStacks' }>
    | { case: 'window' | 'stacks'; value: Ticketed };
}

function ticketed(bytes: Buffer): Ticketed {
  for (const fields = new Fields(bytes); fields.next(); fields.ignore()) {
    if (fields.number === 1) return { ticket: fields.int64() >>> 0, bytes };
  }
  return { ticket: 0, bytes };
}

/** Decodes a `StreamRequest`. Windows and stacks come out the same, deflated or not. */
export function readRequest(bytes: Buffer): IngestRequest {
  for (const fields = new Fields(bytes); fields.next(); fields.ignore()) {
    const isWindow = fields.number === window.number || fields.number === deflatedWindow.number;
    if (!isWindow && fields.number !== stacks.number && fields.number !== deflatedStacks.number) continue;
    const { position, end } = fields.message();
    const content = bytes.subarray(position, end);
    const isPlain = fields.number === window.number || fields.number === stacks.number;
    const plain = isPlain ? content : inflateRawSync(content, { maxOutputLength: MAX_MESSAGE_BYTES });
    return { message: { case: isWindow ? 'window' : 'stacks', value: ticketed(plain) } };
  }
  return fromBinary(StreamRequestSchema, bytes) as IngestRequest;
}
