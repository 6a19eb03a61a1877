import { ByteWriter } from '../../profile/bytes.ts';
import type { RequestTable } from '../../profile/requests.ts';
import { pack, unpack } from './packing.ts';
import { DEFLATE } from './stack-blob.ts';

const VERSION = 1;
/** The first byte of a function table. An import from before the type had this meaning may have left one. */
const FUNCTION_TABLE = 1;

/** For each endpoint: its number, requests, errors and summed duration, then the span of its buckets and their counts. */
export function encodeRequestTable(table: RequestTable<number>): Uint8Array {
  const writer = new ByteWriter();
  for (const [endpoint, { requests, errors, nanos, buckets }] of table) {
    const first = Math.max(
      0,
      buckets.findIndex((count) => count > 0),
    );
    const used = buckets.subarray(first, buckets.findLastIndex((count) => count > 0) + 1);
    for (const value of [endpoint, requests, errors, nanos, first, used.length, ...used]) writer.varint(value);
  }
  return pack(VERSION, writer.finish(), DEFLATE);
}

export function decodeRequestTable(blob: Uint8Array, target: RequestTable<number>): void {
  if (blob[0] === FUNCTION_TABLE) return;
  for (const reader = unpack(VERSION, blob, DEFLATE); reader.hasMore; ) {
    const counts = target.of(reader.varint());
    counts.requests += reader.varint();
    counts.errors += reader.varint();
    counts.nanos += reader.varint();
    const first = reader.varint();
    const end = first + reader.varint();
    for (let bucket = first; bucket < end; bucket++) counts.addToBucket(bucket, reader.varint());
  }
}
