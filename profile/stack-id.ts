import { hash } from 'node:crypto';
import { FRAME_KINDS, type FunctionInfo, MAX_STACK_DEPTH, type Stack, type StackTable } from './model.ts';

export const STACK_ID_BYTES = 8;
export const DIGEST_WORDS = 4;
export const DIGEST_BYTES = DIGEST_WORDS * 4;
const FRAME_WORDS = DIGEST_WORDS + 1;

// Typed arrays are little-endian on both supported processors, as the definition needs.
const message = new Int32Array(MAX_STACK_DEPTH * FRAME_WORDS);
const digestWords = new Int32Array(DIGEST_WORDS);
const digestBytes = new Uint8Array(digestWords.buffer);

/** Writes the first `bytes` of a SHA-256. Its text form is several times cheaper to get than a Buffer. */
function writeDigest(input: string | Int32Array | Uint8Array, bytes: number, target: Uint8Array, offset: number): void {
  const digest = hash('sha256', input, 'binary');
  for (let i = 0; i < bytes; i++) target[offset + i] = digest.charCodeAt(i);
}

/** Writes a function's digest at a word offset. */
export function writeFunctionDigest({ kind, name, file }: FunctionInfo, target: Int32Array, offset: number): void {
  writeDigest(`${FRAME_KINDS.indexOf(kind)}\0${name}\0${file}`, DIGEST_BYTES, digestBytes, 0);
  target.set(digestWords, offset);
}

export function functionDigests(functions: FunctionInfo[]): Int32Array {
  const digests = new Int32Array(functions.length * DIGEST_WORDS);
  for (const [index, info] of functions.entries()) writeFunctionDigest(info, digests, index * DIGEST_WORDS);
  return digests;
}

/** The 8-byte id of each stack, end to end. `proto/fleetflame/v1/ingest.proto` defines it. */
export function stackIds({ functions, stacks }: StackTable): Uint8Array {
  return stackIdsByDigests(functionDigests(functions), stacks);
}

export function stackIdsByDigests(digests: Int32Array, stacks: Stack[]): Uint8Array {
  const ids = new Uint8Array(stacks.length * STACK_ID_BYTES);
  for (const [index, stack] of stacks.entries()) {
    let words = 0;
    for (let i = 0; i < stack.length; i += 2) {
      const digest = stack[i] * DIGEST_WORDS;
      message[words++] = digests[digest];
      message[words++] = digests[digest + 1];
      message[words++] = digests[digest + 2];
      message[words++] = digests[digest + 3];
      message[words++] = stack[i + 1];
    }
    writeDigest(message.subarray(0, words), STACK_ID_BYTES, ids, index * STACK_ID_BYTES);
  }
  return ids;
}
