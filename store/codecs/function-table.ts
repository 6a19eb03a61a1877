import type { FunctionTotals } from '../../profile/function-totals.ts';
import { blobReader, blobWriter, readWeight, writeWeight } from './blob.ts';

/** Packs each function whose total reaches `leastTotal`: the gap from the previous number, self, and total less self. */
export function encodeFunctionTable(totals: FunctionTotals, leastTotal = 0): Uint8Array {
  const writer = blobWriter();
  let previous = 0;
  for (const number of totals.keys()) {
    if (totals.total[number] < leastTotal) continue;
    writer.varint(number - previous);
    writeWeight(writer, totals.self[number]);
    writeWeight(writer, Math.max(0, totals.total[number] - totals.self[number]));
    previous = number;
  }
  return writer.finish();
}

export function decodeFunctionTable(blob: Uint8Array, target: Pick<FunctionTotals, 'add'>, scale = 1): void {
  const reader = blobReader(blob);
  for (let number = 0; reader.hasMore; ) {
    number += reader.varint();
    const self = readWeight(reader);
    target.add(number, self * scale, (self + readWeight(reader)) * scale);
  }
}
