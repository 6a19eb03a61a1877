import { deflateRawSync } from 'node:zlib';
import { ByteWriter } from '../../../profile/bytes.ts';
import { type RequestInit, STREAM_METHOD } from '../../../proto/ingest-service.ts';

type StacksInit = Extract<RequestInit['message'], { case: 'stacks' }>['value'];

const numberTag = (field: number): number => field * 8;
const bytesTag = (field: number): number => field * 8 + 2;
const varintBytes = (value: number): number => Math.ceil((32 - Math.clz32(value | 1)) / 7);

/** Appends a field that holds `inner`, and empties `inner` for its next use. */
function nest(outer: ByteWriter, field: number, inner: ByteWriter): void {
  outer.varint(bytesTag(field)).varint(inner.length).bytes(inner.finish());
  inner.length = 0;
}

/** Setting up zlib's default tables would take longer than compressing a message of a few stacks. */
const DEFLATE = { level: 1, memLevel: 5, chunkSize: 4096 };

/** Kept between messages, since growing them anew costs more than filling them. */
const [request, message, item, list] = [0, 1, 2, 3].map(() => new ByteWriter());

function serialiseStacks({ ticket = 0, functions = [], stacks = [], functionDigests }: StacksInit): Buffer {
  request.length = message.length = 0;
  message.varint(numberTag(1)).varint(ticket);
  for (const { name = '', file = '', kind = 0 } of functions) {
    const nameBytes = Buffer.byteLength(name);
    const fileBytes = Buffer.byteLength(file);
    const itemBytes = 3 + varintBytes(nameBytes) + nameBytes + varintBytes(fileBytes) + fileBytes + varintBytes(kind);
    message.varint(bytesTag(2)).varint(itemBytes);
    message.varint(bytesTag(1)).varint(nameBytes).text(name, nameBytes);
    message.varint(bytesTag(2)).varint(fileBytes).text(file, fileBytes);
    message.varint(numberTag(3)).varint(kind);
  }
  for (const { position = 0, frames = [] } of stacks) {
    for (let i = 0; i < frames.length; i++) list.varint(frames[i]);
    nest(item.varint(numberTag(1)).varint(position), 2, list);
    nest(message, 3, item);
  }
  if (functionDigests) message.varint(bytesTag(4)).varint(functionDigests.length).bytes(functionDigests);
  // Digests do not compress, and frames only where several stacks share them.
  if (functions.length === 0 && stacks.length === 1) nest(request, 3, message);
  else nest(request, 5, item.bytes(deflateRawSync(message.finish(), DEFLATE)));
  return Buffer.from(request.finish());
}

/** `Stacks` is written by hand: the generated code checks each of its many numbers, at several times the cost. */
export function serialiseRequest(init: RequestInit): Buffer {
  return init.message?.case === 'stacks' ? serialiseStacks(init.message.value) : STREAM_METHOD.requestSerialize(init);
}
