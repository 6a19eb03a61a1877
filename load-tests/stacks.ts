import { sha256 } from 'k6/crypto';
import { b64decode } from 'k6/encoding';
import { settings } from './settings.ts';

export const ID_BYTES = 8;
const JAVA_KIND = 1;
const FILE = 'Load.java';
const DEPTH = 80;
const OWN_FRAMES = 5;
const FRAME_BYTES = 20;
const ZIPF_EXPONENT = 1.1;

const digests = new Map<string, Uint8Array>();

function digestOf(input: string | ArrayBuffer, bytes: number): Uint8Array {
  return new Uint8Array(b64decode(sha256(input, 'base64')), 0, bytes);
}

/** A stack's functions, root first: one of 16 trunks, then frames that spell out its number. */
function namesOf(stack: number): string[] {
  const trunk = Array.from({ length: DEPTH - OWN_FRAMES }, (_, depth) => `load.Trunk${stack % 16}.call${depth}`);
  const digit = (place: number): number => Math.floor(stack / 256 ** place) % 256;
  return trunk.concat(Array.from({ length: OWN_FRAMES }, (_, place) => `load.Leaf${place}.work${digit(place)}`));
}

/** The id that `proto/fleetflame/v1/ingest.proto` defines. A frame's line is its depth. */
export function stackId(stack: number): Uint8Array {
  const frames = new Uint8Array(DEPTH * FRAME_BYTES);
  for (const [depth, name] of namesOf(stack).entries()) {
    const digest = digests.get(name) ?? digestOf(`${JAVA_KIND}\0${name}\0${FILE}`, 16);
    digests.set(name, digest);
    frames.set(digest, depth * FRAME_BYTES);
    frames[depth * FRAME_BYTES + 16] = depth;
  }
  return digestOf(frames.buffer, ID_BYTES);
}

/** The fields of a `Stacks` message for some positions of a window. */
export function stacksAt(windowStacks: number[], positions: number[]): object {
  const indexes = new Map<string, number>();
  const stacks = positions.map((position) => ({
    position,
    frames: namesOf(windowStacks[position]).flatMap((name, depth) => {
      if (!indexes.has(name)) indexes.set(name, indexes.size);
      return [indexes.get(name), depth];
    }),
  }));
  return { stacks, functions: [...indexes.keys()].map((name) => ({ name, file: FILE, kind: JAVA_KIND })) };
}

/** One window's samples by stack: one in a stack never seen before, the rest drawn by a Zipf-like power law. */
export function drawSamples(): Map<number, number> {
  const counts = new Map([[settings.stacks + Math.floor(Math.random() * 2 ** 39), 1]]);
  const power = 1 - ZIPF_EXPONENT;
  const reach = (settings.stacks + 1) ** power - 1;
  for (let sample = 1; sample < settings.samples; sample++) {
    const stack = Math.floor((1 + Math.random() * reach) ** (1 / power)) - 1;
    counts.set(stack, (counts.get(stack) ?? 0) + 1);
  }
  return counts;
}
