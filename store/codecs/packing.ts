import { ByteReader } from '../../profile/bytes.ts';

export interface Compressor {
  compress(plain: Uint8Array): Uint8Array;
  expand(compressed: Uint8Array): Uint8Array;
}

/** Setting a compressor up costs more than so few bytes can gain. */
const LEAST_COMPRESSED_BYTES = 100;

/** A blob's first byte is twice its codec's version, plus one if the rest is compressed. */
export function pack(version: number, plain: Uint8Array, { compress }: Compressor): Uint8Array {
  const compressed = plain.length < LEAST_COMPRESSED_BYTES ? plain : compress(plain);
  const isCompressed = compressed.length < plain.length;
  return Buffer.concat([Uint8Array.of(2 * version + Number(isCompressed)), isCompressed ? compressed : plain]);
}

export function checkVersion(found: number, known: number): void {
  if (found !== known) throw new Error(`A stored blob has version ${found}, which this release cannot read.`);
}

export function unpack(version: number, blob: Uint8Array, { expand }: Compressor): ByteReader {
  checkVersion(blob[0] >> 1, version);
  return new ByteReader(blob[0] % 2 === 1 ? expand(blob.subarray(1)) : blob.subarray(1));
}

/** Zigzag coding, which keeps small steps in either direction small. */
export function unsigned(step: number): number {
  return step < 0 ? -2 * step - 1 : 2 * step;
}

export function signed(value: number): number {
  return value % 2 === 1 ? -(value + 1) / 2 : value / 2;
}
