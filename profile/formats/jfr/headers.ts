import { createHash } from 'node:crypto';
import { checkLimit, UserError } from '../../errors.ts';

export const HEADER_BYTES = 68;
const MAGIC = 'FLR\0';
const [COMPRESSED_INTEGERS, FINAL_CHUNK] = [1, 2];
/** States of a chunk. Others count its flushes, each of which leaves it sound up to its stated size. */
const FINISHED = 0;
const BEING_FLUSHED = 255;
/** Less than a chunk holds at its first flush. */
const IDENTIFYING_BYTES = 4096;
const MAX_CHUNKS = 20_000;

/** A recording is chunks laid end to end, each with types and constants of its own. */
export interface ChunkHeader {
  /** The same in every file that holds the chunk, also while it grows. */
  id: string;
  /** Positions in the file. */
  start: number;
  end: number;
  metadataAt: number;
  startMs: number;
  durationMs: number;
  startTicks: number;
  nanosPerTick: number;
  isFinished: boolean;
}

export function isJfr(bytes: Uint8Array, position = 0): boolean {
  return Buffer.from(bytes.subarray(position, position + MAGIC.length)).toString('latin1') === MAGIC;
}

/** Undefined if the chunk is cut off, or lacks the constants without which no event can be read. */
function readHeader(bytes: Buffer, start: number, number: number): ChunkHeader | undefined {
  if (start + HEADER_BYTES > bytes.length) return undefined;
  if (!isJfr(bytes, start)) throw new UserError(`it is damaged at byte ${start}, where chunk ${number} should start`);
  const major = bytes.readUInt16BE(start + 4);
  const flags = bytes[start + 67];
  if (major < 1 || major > 2 || (flags & ~FINAL_CHUNK) !== COMPRESSED_INTEGERS) {
    const found = major === 0 ? "the format of Oracle's JDK 7 and 8" : `flags ${flags}`;
    throw new UserError(
      `it has version ${major}.${bytes.readUInt16BE(start + 6)} and ${found}, which this release does not know. Record with OpenJDK 8u262 to 25, or async-profiler`,
    );
  }
  const [size, , metadataOffset, startNanos, durationNanos, startTicks, ticksPerSecond] = Array.from(
    { length: 7 },
    (_, index) => Number(bytes.readBigInt64BE(start + 8 + 8 * index)),
  );
  const state = bytes[start + 64];
  const end = start + size;
  // Until a chunk is finished or flushed, these fields hold zeros, or before JDK 14 whatever was in the buffer.
  const isStated = metadataOffset >= HEADER_BYTES && metadataOffset < size && end <= bytes.length;
  if (!isStated || state === BEING_FLUSHED || Math.min(startNanos, durationNanos, ticksPerSecond - 1) < 0)
    return undefined;
  const firstEvents = bytes.subarray(start + HEADER_BYTES, Math.min(end, start + IDENTIFYING_BYTES));
  return {
    id: createHash('sha256').update(`${startNanos} ${startTicks} `).update(firstEvents).digest('hex'),
    start,
    end,
    metadataAt: start + metadataOffset,
    startTicks,
    startMs: startNanos / 1e6,
    durationMs: durationNanos / 1e6,
    nanosPerTick: 1e9 / ticksPerSecond,
    isFinished: state === FINISHED,
  };
}

/** The chunks that can be read, each once, and whether the file ends or breaks off before a chunk does. */
export function readHeaders(bytes: Uint8Array): { headers: ChunkHeader[]; isIncomplete: boolean } {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const headers = new Map<string, ChunkHeader>();
  let isIncomplete = false;
  for (let start = 0, number = 1; start >= 0 && start < bytes.length; number++) {
    checkLimit(number, MAX_CHUNKS, 'chunks');
    const header = readHeader(buffer, start, number);
    if (header && sizeOf(header) > sizeOf(headers.get(header.id))) headers.set(header.id, header);
    isIncomplete ||= !header?.isFinished;
    // A killed JVM leaves events of unknown length, after which another recording may have been joined.
    start = header?.isFinished ? header.end : buffer.indexOf(`${MAGIC}\0\x02`, header?.end ?? start + 1, 'latin1');
  }
  if (headers.size === 0) {
    throw new UserError(
      'it is cut off in chunk 1, or was still being written. Stop or dump the recording, and copy it again',
    );
  }
  return { headers: [...headers.values()], isIncomplete };
}

export function sizeOf(header?: ChunkHeader): number {
  return header ? header.end - header.start : 0;
}

/** From the start of the first chunk to the end of the last, in whole milliseconds. */
export function spanOf(headers: ChunkHeader[]): { startMs: number; durationMs: number } {
  const startMs = Math.floor(Math.min(...headers.map((header) => header.startMs)));
  const endMs = Math.max(...headers.map((header) => header.startMs + header.durationMs));
  return { startMs, durationMs: Math.ceil(endMs - startMs) };
}
