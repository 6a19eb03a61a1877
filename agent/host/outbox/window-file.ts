import { gunzipSync, gzipSync } from 'node:zlib';
import { ByteReader, ByteWriter } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { FRAME_KINDS } from '../../../profile/model.ts';
import { STACK_ID_BYTES } from '../../../profile/stack-id.ts';
import type { OutgoingWindow, WindowHeader } from '../stream/window.ts';

const VERSION = 1;
export const MAX_WINDOW_FILE_BYTES = 128 << 20;

interface Head {
  header: WindowHeader;
  functions: [name: string, file: string, kind: number][];
  counts: number[];
  weights: number[];
}

/**
 * Gzip, for its checksum too, around: a version, the length of a `Head` and its JSON, the stack ids, then each stack's
 * length and numbers. A window that is about to be sent is not worth compressing.
 */
export function encodeWindow({ profile, ids, ...header }: OutgoingWindow, compress: boolean): Buffer {
  const { counts, weights, stacks } = profile;
  const functions: Head['functions'] = profile.functions.map(({ name, file, kind }) => [
    name,
    file,
    FRAME_KINDS.indexOf(kind),
  ]);
  const head = Buffer.from(JSON.stringify({ header, functions, counts, weights } satisfies Head));
  const writer = new ByteWriter().varint(VERSION).varint(head.length).bytes(head).bytes(ids);
  for (const stack of stacks) {
    writer.varint(stack.length);
    for (let i = 0; i < stack.length; i++) writer.varint(stack[i]);
  }
  return gzipSync(writer.finish(), { level: compress ? 3 : 0 });
}

export function decodeWindow(file: Uint8Array): OutgoingWindow {
  const bytes = gunzipSync(file, { maxOutputLength: MAX_WINDOW_FILE_BYTES });
  const reader = new ByteReader(bytes);
  if (reader.varint() !== VERSION) throw new UserError('a newer Fleetflame wrote it');
  const head: Head = JSON.parse(bytes.toString('utf8', reader.skip(reader.varint()), reader.position));
  const { header, counts, weights } = head;
  const ids = bytes.subarray(reader.skip(counts.length * STACK_ID_BYTES), reader.position);
  const functions = head.functions.map(([name, file, kind]) => ({ name, file, kind: FRAME_KINDS[kind] }));
  const stacks = counts.map(() => {
    const stack = new Array<number>(reader.varint());
    for (let i = 0; i < stack.length; i++) stack[i] = reader.varint();
    return stack;
  });
  return { ...header, ids, profile: { functions, stacks, counts, weights } };
}
