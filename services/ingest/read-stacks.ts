import { isUtf8 } from 'node:buffer';
import { quote, UserError } from '../../profile/errors.ts';
import { FRAME_KINDS, type FunctionInfo, isTag, MAX_NAME_LENGTH, MAX_STACK_DEPTH } from '../../profile/model.ts';
import { Fields } from '../../profile/protobuf-fields.ts';
import { DIGEST_BYTES, DIGEST_WORDS, writeEncodedFunctionDigest } from '../../profile/stack-id.ts';
import type { FunctionList } from '../../store/write/new-window.ts';

/** A function's place in its message: where its name and its file start and end, then its kind. */
const PLACE_WORDS = 5;
const KIND = 4;
/** Beside its bytes in the message: its place, its digest, and the search for its number. */
const MEMORY_BYTES_A_FUNCTION = 90;
export const MEMORY_BYTES_A_STACK = 250;

/** The functions of a message, left as bytes. Nearly all are known by their digest, and never become text. */
class ReceivedFunctions implements FunctionList {
  readonly digests: Int32Array;

  constructor(
    private readonly bytes: Buffer,
    private readonly places: Int32Array,
  ) {
    const count = places.length / PLACE_WORDS;
    this.digests = new Int32Array(count * DIGEST_WORDS);
    for (let index = 0; index < count; index++) {
      const at = index * PLACE_WORDS;
      const kind = places[at + KIND];
      if (!FRAME_KINDS[kind]) throw new UserError(`The frame kind ${kind} is unknown. Upgrade the server.`);
      this.checkText(places[at], places[at + 1]);
      this.checkText(places[at + 2], places[at + 3]);
      writeEncodedFunctionDigest(kind, bytes, places, at, this.digests, index * DIGEST_WORDS);
    }
  }

  at(index: number): FunctionInfo {
    const [nameStart, nameEnd, fileStart, fileEnd, kind] = this.places.subarray(index * PLACE_WORDS);
    const name = this.bytes.toString('utf8', nameStart, nameEnd);
    return { name, file: this.bytes.toString('utf8', fileStart, fileEnd), kind: FRAME_KINDS[kind] };
  }

  isTag(index: number): boolean {
    return isTag(FRAME_KINDS[this.places[index * PLACE_WORDS + KIND]]);
  }

  private checkText(start: number, end: number): void {
    const { bytes } = this;
    let position = start;
    while (position < end && bytes[position] > 0 && bytes[position] < 128) position++;
    if (position === end && end - start <= MAX_NAME_LENGTH) return;
    const text = bytes.toString('utf8', start, end);
    if (text.length > MAX_NAME_LENGTH || text.includes('\0')) {
      throw new UserError(`The name ${quote(text)} is longer than ${MAX_NAME_LENGTH} characters or holds a NUL.`);
    }
    if (!isUtf8(bytes.subarray(start, end))) throw new UserError(`The name ${quote(text)} is not UTF-8.`);
  }
}

/**
 * The protocol's `Stacks`, read by hand: generated code spends most of ingest's time on its names and numbers. It is
 * only measured at first, since a few deflated kilobytes can list millions of entries.
 */
export class ReceivedStacks {
  ticket = 0;
  /** What it takes at most, once it is decoded. */
  memoryBytes: number;
  private functionCount = 0;

  constructor(private readonly bytes: Buffer) {
    this.memoryBytes = bytes.length;
    for (const fields = new Fields(bytes); fields.next(); ) {
      if (fields.number === 1) {
        this.ticket = fields.int64();
        continue;
      }
      const start = fields.position;
      fields.ignore();
      if (fields.number === 2) this.functionCount++;
      // Their copy, and their numbers.
      else if (fields.number === 4) this.memoryBytes += (fields.position - start) * 2;
      // Each byte may be a number.
      else if (fields.number === 3) this.memoryBytes += MEMORY_BYTES_A_STACK + (fields.position - start) * 4;
    }
    this.memoryBytes += this.functionCount * MEMORY_BYTES_A_FUNCTION;
  }

  /** A stack for each of `positions`. A `UserError` means that they can never be accepted. */
  checked(): { named?: ReceivedFunctions; digests: Int32Array; positions: number[]; stacks: Int32Array[] } {
    const isNamed = this.functionCount > 0;
    // Names are kept in a copy, since a small message is a view of a far larger buffer, which it would keep alive.
    const bytes = isNamed ? Buffer.from(new Uint8Array(this.bytes).buffer) : this.bytes;
    const places = new Int32Array(this.functionCount * PLACE_WORDS);
    const positions: number[] = [];
    const numbers: number[] = [];
    const ends: number[] = [];
    let sentDigests: Int32Array | undefined;
    let functionCount = 0;
    for (const fields = new Fields(bytes); fields.next(); ) {
      if (fields.number === 2) readFunction(fields.message(), places, functionCount++ * PLACE_WORDS);
      else if (fields.number === 3) {
        positions.push(readStack(fields.message(), numbers));
        ends.push(numbers.length);
      } else if (fields.number === 4) sentDigests = readDigests(fields.message());
      else fields.ignore();
    }
    const named = isNamed ? new ReceivedFunctions(bytes, places) : undefined;
    const digests = named?.digests ?? sentDigests ?? new Int32Array();
    const frames = new Int32Array(numbers);
    const stacks = ends.map((end, index) => frames.subarray(index > 0 ? ends[index - 1] : 0, end));
    for (const stack of stacks) checkFrames(stack, digests.length / DIGEST_WORDS);
    return { named, digests, positions, stacks };
  }
}

function readFunction(fields: Fields, places: Int32Array, at: number): void {
  while (fields.next()) {
    if (fields.number === 1 || fields.number === 2) {
      const { position, end } = fields.message();
      places[at + 2 * fields.number - 2] = position;
      places[at + 2 * fields.number - 1] = end;
    } else if (fields.number === 3) places[at + KIND] = fields.int64();
    else fields.ignore();
  }
}

function readDigests({ buffer, position, end }: Fields): Int32Array {
  if ((end - position) % DIGEST_BYTES !== 0)
    throw new UserError(`A function's digest is not ${DIGEST_BYTES} bytes long.`);
  return new Int32Array(new Uint8Array(buffer.subarray(position, end)).buffer);
}

/** Appends a stack's frames to `numbers`, and returns its position. */
function readStack(fields: Fields, numbers: number[]): number {
  let position = 0;
  while (fields.next()) {
    if (fields.number === 1) position = fields.int64();
    else if (fields.number === 2) fields.appendTo(numbers, readNumber, Number.POSITIVE_INFINITY);
    else fields.ignore();
  }
  return position;
}

function readNumber(fields: Fields): number {
  return fields.varint();
}

function checkFrames(frames: Int32Array, functionCount: number): void {
  if (frames.length % 2 !== 0 || frames.length > MAX_STACK_DEPTH * 2) {
    throw new UserError('A stack is too deep, or lacks a line.');
  }
  for (let i = 0; i < frames.length; i += 2) {
    if (frames[i] < 0 || frames[i] >= functionCount || frames[i + 1] < 0) {
      throw new UserError("A frame's function or line is out of range.");
    }
  }
}
