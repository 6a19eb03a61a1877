import { ByteReader, ByteWriter } from '../../profile/bytes.ts';

const VERSION = 1;
/** Most weights are sample counts times a whole number of milliseconds, in nanoseconds. */
const ROUND_WEIGHT = 1e6;

export function blobWriter(): ByteWriter {
  return new ByteWriter().varint(VERSION);
}

export function blobReader(blob: Uint8Array): ByteReader {
  if (blob[0] !== VERSION) throw new Error(`A stored blob has format ${blob[0]}, which this release cannot read.`);
  return new ByteReader(blob, 1);
}

/** A round weight is its millions plus one; any other is a zero and then the weight. */
export function writeWeight(writer: ByteWriter, weight: number): void {
  if (weight % ROUND_WEIGHT === 0 && weight <= Number.MAX_SAFE_INTEGER) writer.varint(weight / ROUND_WEIGHT + 1);
  else writer.varint(0).varint(weight);
}

export function readWeight(reader: ByteReader): number {
  const millions = reader.varint() - 1;
  return millions >= 0 ? millions * ROUND_WEIGHT : reader.varint();
}
