import type { Stack } from '../../profile/model.ts';
import { blobReader, blobWriter } from './blob.ts';

/** Packs a stack root first, as a function number and a line for each frame. */
export function encodeFrames(stack: Stack, functionNumbers: ArrayLike<number>): Uint8Array {
  const writer = blobWriter();
  for (let i = 0; i < stack.length; i += 2) writer.varint(functionNumbers[stack[i]]).varint(stack[i + 1]);
  return writer.finish();
}

export function decodeFrames(blob: Uint8Array, visit: (functionNumber: number, line: number) => void): void {
  for (const reader = blobReader(blob); reader.hasMore; ) visit(reader.varint(), reader.varint());
}
