import { ByteWriter } from '../../profile/bytes.ts';
import type { FunctionTotals } from '../../profile/function-totals.ts';
import {
  BLOCK,
  blobReader,
  blobWriter,
  PLAIN_ENTRIES,
  readBlock,
  readSelf,
  readWeight,
  writeBlock,
  writeSelf,
  writeWeight,
} from './blob.ts';

/** Functions are numbered as they are first seen, so a function often has the total of its caller, just before it. */
const SAME_TOTAL = 4;
const SHAPES = 8;

/**
 * Packs each function whose total reaches `leastTotal`. A plain entry is the gap from the previous number, self, and
 * total less self. A block has the gaps with their shapes, the totals and the self weights.
 */
export function encodeFunctionTable(table: FunctionTotals, leastTotal = 0): Uint8Array {
  const { self, total } = table;
  const numbers = table.keys().filter((number) => total[number] >= leastTotal);
  const writer = blobWriter();
  let previous = 0;
  if (numbers.length <= PLAIN_ENTRIES) {
    for (const number of numbers) {
      writeWeight(writer.varint(number - previous), self[number]);
      writeWeight(writer, Math.max(0, total[number] - self[number]));
      previous = number;
    }
    return writer.finish();
  }
  const heads = new ByteWriter();
  const totals = new ByteWriter();
  const selves = new ByteWriter();
  for (const number of numbers) {
    const isSame = total[number] === total[previous];
    if (!isSame) writeWeight(totals, total[number]);
    const shape = writeSelf(selves, self[number], total[number]) | (isSame ? SAME_TOTAL : 0);
    heads.varint((number - previous) * SHAPES + shape);
    previous = number;
  }
  writeBlock(writer, [heads, totals, selves]);
  return writer.finish();
}

export function decodeFunctionTable(blob: Uint8Array, target: Pick<FunctionTotals, 'add'>, scale = 1): void {
  const reader = blobReader(blob);
  for (let number = 0; reader.hasMore; ) {
    const gap = reader.varint();
    if (gap !== BLOCK) {
      number += gap;
      const self = readWeight(reader);
      target.add(number, self * scale, (self + readWeight(reader)) * scale);
      continue;
    }
    const columns = readBlock(reader);
    if (!columns) throw new Error('A stored function table is cut off.');
    const [heads, totals, selves] = columns;
    for (let total = 0; heads.hasMore; ) {
      const head = heads.varint();
      number += Math.floor(head / SHAPES);
      if (!(head & SAME_TOTAL)) total = readWeight(totals);
      target.add(number, readSelf(selves, head, total) * scale, total * scale);
    }
  }
}
