import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { ByteReader, ByteWriter } from '../../profile/bytes.ts';

const VERSION = 1;
/** Most weights are sample counts times a whole number of milliseconds, in nanoseconds. */
const ROUND_WEIGHT = 1e6;

/**
 * Trees and function tables are lists of entries, none of which starts with a zero. A zero starts a block instead:
 * many entries in compressed columns. A reader takes the columns that it knows, so more can be added after those.
 */
export const BLOCK = 0;
/** Compression gains nothing on fewer entries. */
export const PLAIN_ENTRIES = 64;

export function blobWriter(): ByteWriter {
  return new ByteWriter().varint(VERSION);
}

export function blobReader(blob: Uint8Array): ByteReader {
  if (blob[0] !== VERSION) throw new Error(`A stored blob has format ${blob[0]}, which this release cannot read.`);
  return new ByteReader(blob, 1);
}

export function writeBlock(writer: ByteWriter, columns: ByteWriter[]): void {
  const plain = new ByteWriter();
  for (const column of columns) plain.varint(column.length).bytes(column.finish());
  // A small `memLevel` changes codes often, so each column gets some that suit it.
  const compressed = deflateRawSync(plain.finish(), { level: 3, memLevel: 5 });
  writer.varint(BLOCK).varint(compressed.length).bytes(compressed);
}

/** The columns of the block whose zero has just been read, or nothing if the blob ends within it. */
export function readBlock(reader: ByteReader): ByteReader[] | undefined {
  const length = reader.varint();
  if (reader.position + length > reader.end) return undefined;
  const compressed = reader.buffer.subarray(reader.skip(length), reader.position);
  const plain = new ByteReader(inflateRawSync(compressed, { chunkSize: length * 4 + 64 }));
  const columns: ByteReader[] = [];
  while (plain.hasMore) columns.push(new ByteReader(plain.buffer, plain.skip(plain.varint()), plain.position));
  return columns;
}

/** A round weight is its millions plus one; any other is a zero and then the weight. */
export function writeWeight(writer: ByteWriter, weight: number): ByteWriter {
  if (weight % ROUND_WEIGHT === 0 && weight <= Number.MAX_SAFE_INTEGER) return writer.varint(weight / ROUND_WEIGHT + 1);
  return writer.varint(0).varint(weight);
}

export function readWeight(reader: ByteReader): number {
  const millions = reader.varint() - 1;
  return millions >= 0 ? millions * ROUND_WEIGHT : reader.varint();
}

/** In a block, two bits of an entry's shape say whether its self weight is none, its total, or in a column. */
const ALL_SELF = 1;
const SOME_SELF = 2;

/** Returns those two bits. */
export function writeSelf(column: ByteWriter, self: number, total: number): number {
  if (self === 0) return 0;
  if (self === total) return ALL_SELF;
  writeWeight(column, self);
  return SOME_SELF;
}

export function readSelf(column: ByteReader, shape: number, total: number): number {
  return shape & SOME_SELF ? readWeight(column) : shape & ALL_SELF ? total : 0;
}
