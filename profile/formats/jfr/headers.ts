import { checkLimit, UserError } from '../../errors.ts';

export const HEADER_BYTES = 68;
const MAGIC = 'FLR\0';
const [COMPRESSED_INTEGERS, FINAL_CHUNK] = [1, 2];
const FINISHED = 0;
const MAX_CHUNKS = 20_000;

/** A recording is chunks laid end to end, each with types and constants of its own. */
export interface ChunkHeader {
  /** Positions in the file. */
  start: number;
  end: number;
  metadataAt: number;
  startMs: number;
  durationMs: number;
  startTicks: number;
  nanosPerTick: number;
}

export function isJfr(bytes: Uint8Array, position = 0): boolean {
  return Buffer.from(bytes.subarray(position, position + MAGIC.length)).toString('latin1') === MAGIC;
}

function readHeader(bytes: Buffer, start: number, number: number): ChunkHeader {
  const cutOff = `it is cut off in chunk ${number}, or was still being written. Stop or dump the recording, and copy it again`;
  if (start + HEADER_BYTES > bytes.length) throw new UserError(cutOff);
  if (!isJfr(bytes, start)) throw new UserError(`it is damaged at byte ${start}, where chunk ${number} should start`);
  const [major, flags] = [bytes.readUInt16BE(start + 4), bytes[start + 67]];
  if (major < 1 || major > 2 || (flags & ~FINAL_CHUNK) !== COMPRESSED_INTEGERS) {
    throw new UserError(
      `it has version ${major}.${bytes.readUInt16BE(start + 6)} and flags ${flags}, which this release does not know. Record with OpenJDK 8u262 to 25, or async-profiler`,
    );
  }
  const [size, , metadataOffset, startNanos, durationNanos, startTicks, ticksPerSecond] = Array.from(
    { length: 7 },
    (_, index) => Number(bytes.readBigInt64BE(start + 8 + 8 * index)),
  );
  // A killed JVM leaves a chunk that is marked unfinished, with events after it whose constants were never written.
  const hasLooseEnd =
    bytes[start + 64] !== FINISHED && start + size < bytes.length && !isJfr(bytes, Math.max(0, start + size));
  if (hasLooseEnd || size === 0 || metadataOffset === 0 || start + size > bytes.length) throw new UserError(cutOff);
  if (
    metadataOffset < HEADER_BYTES ||
    metadataOffset >= size ||
    Math.min(startNanos, durationNanos, ticksPerSecond - 1) < 0
  )
    throw new UserError(`the header of chunk ${number} is damaged. Copy or record it again`);
  return {
    ...{ start, end: start + size, metadataAt: start + metadataOffset, startTicks },
    ...{ startMs: startNanos / 1e6, durationMs: durationNanos / 1e6, nanosPerTick: 1e9 / ticksPerSecond },
  };
}

/** Reads all headers first, so that a file that is cut off is refused at once. */
export function readHeaders(bytes: Uint8Array): ChunkHeader[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const headers = [readHeader(buffer, 0, 1)];
  for (let { end } = headers[0]; end < bytes.length; end = headers[headers.length - 1].end) {
    checkLimit(headers.push(readHeader(buffer, end, headers.length + 1)), MAX_CHUNKS, 'chunks');
  }
  return headers;
}
