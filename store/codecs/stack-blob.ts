import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { type ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { type Compressor, pack, signed, unpack, unsigned } from './packing.ts';

const VERSION = 1;

/** A small `memLevel` is quick to set up, and ends blocks early, so that each column gets codes that suit it. */
export const DEFLATE: Compressor = {
  compress: (plain) => deflateRawSync(plain, { level: 4, memLevel: 5, chunkSize: plain.length + 64 }),
  expand: (compressed) => inflateRawSync(compressed, { chunkSize: compressed.length * 4 + 64 }),
};

/** Nodes of a prefix tree with consecutive numbers. Each is a frame, and stands for the stack that ends with it. */
export interface Nodes {
  first: number;
  parents: Int32Array;
  frames: Int32Array;
}

/** What one commit adds to a dictionary. */
export interface NewStacks {
  firstFrame: number;
  /** Each new frame's function and line. */
  functions: Int32Array;
  lines: Int32Array;
  nodes: Nodes;
}

/**
 * Writes runs in which each node is the parent of the next: first what each run hangs from, then their lengths, then
 * the frames. A frame is 0 if it is the next to be used for the first time, from `newFrame` on, or else a step from the
 * frame before, since frames that were first seen together mostly come together again.
 */
export function writeNodes(writer: ByteWriter, { first, parents, frames }: Nodes, newFrame = 0): void {
  const starts: number[] = [];
  for (let i = 0; i < parents.length; i++) if (i === 0 || parents[i] !== first + i - 1) starts.push(i);
  writer.varint(parents.length).varint(starts.length);
  let lastPrefix = 0;
  for (const start of starts) {
    const parent = parents[start];
    if (parent >= first) writer.varint((first + start - parent) * 2 + 1);
    else {
      writer.varint(unsigned(parent - lastPrefix) * 2);
      lastPrefix = parent;
    }
  }
  for (let run = 0; run < starts.length; run++) writer.varint((starts[run + 1] ?? parents.length) - starts[run]);
  let nextNew = newFrame;
  for (let i = 0; i < frames.length; i++) {
    if (frames[i] === nextNew) {
      writer.varint(0);
      nextNew++;
    } else writer.varint(1 + (i > 0 && parents[i] === first + i - 1 ? unsigned(frames[i] - frames[i - 1]) : frames[i]));
  }
}

export function readNodes(reader: ByteReader, first: number, newFrame = 0): Nodes {
  const parents = new Int32Array(reader.varint());
  const frames = new Int32Array(parents.length);
  const prefixes = new Float64Array(reader.varint());
  for (let run = 0; run < prefixes.length; run++) prefixes[run] = reader.varint();
  let lastPrefix = 0;
  for (let run = 0, i = 0; run < prefixes.length; run++) {
    const end = i + reader.varint();
    if (prefixes[run] % 2 === 1) parents[i] = first + i - (prefixes[run] - 1) / 2;
    else parents[i] = lastPrefix += signed(prefixes[run] / 2);
    for (i++; i < end; i++) parents[i] = first + i - 1;
  }
  for (let i = 0, nextNew = newFrame; i < frames.length; i++) {
    const value = reader.varint() - 1;
    if (value < 0) frames[i] = nextNew++;
    else frames[i] = i > 0 && parents[i] === first + i - 1 ? frames[i - 1] + signed(value) : value;
  }
  return { first, parents, frames };
}

/** A frame's function is a step from the highest so far, since most are new too, and then the next. */
export function encodeNewStacks({ firstFrame, functions, lines, nodes }: NewStacks): Uint8Array {
  const writer = new ByteWriter().varint(firstFrame).varint(nodes.first).varint(functions.length);
  let highest = 0;
  for (const number of functions) {
    writer.varint(unsigned(number - highest));
    highest = Math.max(highest, number);
  }
  for (const line of lines) writer.varint(line);
  writeNodes(writer, nodes, firstFrame);
  return pack(VERSION, writer.finish(), DEFLATE);
}

export function decodeNewStacks(blob: Uint8Array): NewStacks {
  const reader = unpack(VERSION, blob, DEFLATE);
  const firstFrame = reader.varint();
  const firstNode = reader.varint();
  const functions = new Int32Array(reader.varint());
  const lines = new Int32Array(functions.length);
  for (let i = 0, highest = 0; i < functions.length; i++) {
    functions[i] = highest + signed(reader.varint());
    highest = Math.max(highest, functions[i]);
  }
  for (let i = 0; i < lines.length; i++) lines[i] = reader.varint();
  return { firstFrame, functions, lines, nodes: readNodes(reader, firstNode, firstFrame) };
}
