import { blobReader, blobWriter } from './blob.ts';

/** Keeps a stack number (31 bits) and a position exact in one double, so that a native sort orders them. */
const POSITIONS = 2 ** 22;

const SINGLE = 0;
const COUNTED = 1;
const WEIGHED = 2;
const SHAPES = 3;

/**
 * Packs a window's samples in order of stack number. An entry is the gap from the previous number times three, plus its
 * shape: one sample of one period; a count follows; or a count and a weight follow. A number may repeat.
 */
export function encodeEntries(
  stackNumbers: ArrayLike<number>,
  counts: ArrayLike<number>,
  weights: ArrayLike<number>,
  period: number,
): Uint8Array {
  const order = new Float64Array(stackNumbers.length);
  for (let i = 0; i < order.length; i++) order[i] = stackNumbers[i] * POSITIONS + i;
  // Doubles that are not negative order as their bits do, and whole numbers sort faster.
  new BigUint64Array(order.buffer).sort();

  const writer = blobWriter();
  let previous = 0;
  for (let i = 0; i < order.length; i++) {
    const number = Math.floor(order[i] / POSITIONS);
    const position = order[i] - number * POSITIONS;
    const count = counts[position];
    const gap = (number - previous) * SHAPES;
    if (weights[position] !== count * period)
      writer
        .varint(gap + WEIGHED)
        .varint(count)
        .varint(weights[position]);
    else if (count !== 1) writer.varint(gap + COUNTED).varint(count);
    else writer.varint(gap + SINGLE);
    previous = number;
  }
  return writer.finish();
}

export function decodeEntries(
  blob: Uint8Array,
  period: number,
  visit: (stackNumber: number, weight: number, count: number) => void,
): void {
  const reader = blobReader(blob);
  for (let number = 0; reader.hasMore; ) {
    const head = reader.varint();
    const shape = head % SHAPES;
    number += (head - shape) / SHAPES;
    const count = shape === SINGLE ? 1 : reader.varint();
    visit(number, shape === WEIGHED ? reader.varint() : count * period, count);
  }
}
