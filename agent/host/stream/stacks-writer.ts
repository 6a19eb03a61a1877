import { ByteWriter } from '../../../profile/bytes.ts';
import { FRAME_KINDS, type FunctionInfo, type Stack } from '../../../profile/model.ts';
import { CachedNumbers, FingerprintCache, StackFingerprint } from './fingerprints.ts';
import type { SentFingerprints } from './numberings.ts';
import type { LazyProfile } from './window.ts';

/** Writes protobuf fields. The generated code checks each of a window's many numbers, at several times the cost. */
export class FieldWriter extends ByteWriter {
  reset(): this {
    this.length = 0;
    return this;
  }

  number(field: number, value: number): this {
    return value === 0 ? this : this.varint(field * 8).varint(value);
  }

  fixed64(field: number, value: bigint): this {
    return this.varint(field * 8 + 1).bytes(new Uint8Array(BigUint64Array.of(value).buffer));
  }

  string(field: number, text = ''): this {
    const bytes = Buffer.byteLength(text);
    return bytes === 0 ? this : this.opening(field, bytes).text(text, bytes);
  }

  nested(field: number, content: Uint8Array): this {
    return this.opening(field, content.length).bytes(content);
  }

  /** Writes a packed list: the `values` from `start` to `end`. */
  list(field: number, values: ArrayLike<number>, start = 0, end = values.length): this {
    if (start === end) return this;
    this.opening(field, listBytes(values, start, end));
    for (let at = start; at < end; at++) this.varint(values[at]);
    return this;
  }

  /** Writes a packed list: the `values` at the indexes in `order`. */
  column(field: number, values: ArrayLike<number>, order: number[]): this {
    if (order.length === 0) return this;
    let bytes = 0;
    for (const index of order) bytes += varintBytes(values[index]);
    this.opening(field, bytes);
    for (const index of order) this.varint(values[index]);
    return this;
  }

  /** Starts a field whose content the caller writes. */
  opening(field: number, bytes: number): this {
    return this.varint(field * 8 + 2).varint(bytes);
  }
}

function varintBytes(value: number): number {
  let bytes = 1;
  for (let rest = value; rest > 127; rest = rest < 2 ** 31 ? rest >> 7 : Math.floor(rest / 128)) bytes++;
  return bytes;
}

function listBytes(values: ArrayLike<number>, start: number, end: number): number {
  let bytes = 0;
  for (let at = start; at < end; at++) bytes += varintBytes(values[at]);
  return bytes;
}

export function zigzag(step: number): number {
  return ((step << 1) ^ (step >> 31)) >>> 0;
}

/** Frames of a stack that are to be sent. */
export interface Suffix {
  stack: Stack;
  /** Offsets in `stack`: of the frame at depth 0, which a thread's may precede, and of the suffix's start and end. */
  root: number;
  start: number;
  end: number;
  /** The number and the fingerprint of what comes before `start`. */
  prefix: number;
  path: StackFingerprint;
}

const MAX_FRAME_BYTES = 10;
const MAX_STACK_OVERHEAD_BYTES = 24;

// Kept between messages, since making them anew costs more than filling them.
const placesCache = new FingerprintCache(1 << 15);
const message = new FieldWriter();
const item = new FieldWriter();

/** Writes a `Stacks` message, with each function and each path once. One must finish before the next begins. */
export class StacksWriter {
  /** By fingerprint, the places from 1 of the message's functions and frames. */
  private readonly places = new CachedNumbers(placesCache);
  private readonly functionFingerprints: number[] = [];
  private readonly frameFingerprints: number[] = [];
  /** For each frame: its function's index, or its number negated, and its line. */
  private readonly frames: number[] = [];
  private readonly stacks: { position: number; distance: number; step: number; framesEnd: number }[] = [];
  private lastPrefix = 0;

  constructor(
    private readonly profile: LazyProfile,
    private readonly numbers?: CachedNumbers,
  ) {
    message.reset();
  }

  get maxBytes(): number {
    return message.length + (this.frames.length / 2) * MAX_FRAME_BYTES + this.stacks.length * MAX_STACK_OVERHEAD_BYTES;
  }

  add({ stack, root, start, end, prefix, path }: Suffix, position = 0): void {
    const { frames, frameFingerprints, places } = this;
    const earlierFrames = frames.length / 2;
    // The server numbers a path without its thread, but in the message each thread's paths are its own.
    const thread = new StackFingerprint(this.profile.functionFingerprints);
    if (start < root) thread.add(stack[0], stack[1], 0);
    let sharedPlace = 0;
    for (let at = start; at < end; at += 2) {
      const { low, high } = at < root ? path : path.add(stack[at], stack[at + 1], (at - root) >> 1);
      const place = frames.length === 2 * earlierFrames ? places.get(low ^ thread.low, high ^ thread.high) : 0;
      if (place > 0) {
        sharedPlace = place;
        continue;
      }
      frames.push(this.functionOf(stack[at]), stack[at + 1]);
      frameFingerprints.push(low, high);
      places.set(low ^ thread.low, high ^ thread.high, frames.length >> 1);
    }
    const distance = sharedPlace > 0 ? earlierFrames + 1 - sharedPlace : 0;
    const step = distance > 0 ? 0 : prefix - this.lastPrefix;
    this.lastPrefix += step;
    this.stacks.push({ position, distance, step, framesEnd: frames.length });
  }

  /** The bytes hold until the next writer begins. */
  finish(ticket = 0): { bytes: Uint8Array; sent: SentFingerprints } {
    const { frames, functionFingerprints, frameFingerprints } = this;
    const functionCount = functionFingerprints.length >> 1;
    for (let at = 0; at < frames.length; at += 2) if (frames[at] < 0) frames[at] = functionCount - frames[at];
    let start = 0;
    for (const { position, distance, step, framesEnd } of this.stacks) {
      item.reset().number(1, position).number(3, distance).number(4, zigzag(step)).list(2, frames, start, framesEnd);
      message.nested(3, item.finish());
      start = framesEnd;
    }
    const sent = { functions: new Int32Array(functionFingerprints), frames: new Int32Array(frameFingerprints) };
    return { bytes: message.number(1, ticket).finish(), sent };
  }

  private functionOf(index: number): number {
    const low = this.profile.functionFingerprints[2 * index];
    const high = this.profile.functionFingerprints[2 * index + 1];
    const number = this.numbers?.get(low, high);
    if (number) return -number;
    const place = this.places.get(low, high);
    if (place > 0) return place - 1;
    const { name, file, kind } = this.profile.functions.at(index) as FunctionInfo;
    message.nested(2, item.reset().string(1, name).string(2, file).number(3, FRAME_KINDS.indexOf(kind)).finish());
    const count = this.functionFingerprints.push(low, high) >> 1;
    this.places.set(low, high, count);
    return count - 1;
  }
}
