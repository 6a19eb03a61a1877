import { ByteWriter } from '../../profile/bytes.ts';
import { withRoom } from '../../profile/pair-table.ts';
import { TAGS, type TagColumn } from '../../profile/tags.ts';
import { pack, unpack } from './packing.ts';
import { DEFLATE, type Nodes, readNodes, writeNodes } from './stack-blob.ts';

const VERSION = 1;
/** Stacks from this number on are a window's own, and in no dictionary. */
export const FIRST_OWN_STACK = 2 ** 30;
/** Keeps a stack's number (31 bits) and an entry's position exact in one double, so that a native sort orders them. */
const POSITIONS = 2 ** 22;

/** A window's samples, in columns. A stack may have several entries. */
export interface Entries {
  period: number;
  stacks: Int32Array;
  counts: ArrayLike<number>;
  weights: ArrayLike<number>;
  /** The values of a tag with a `kind` are function numbers. */
  tags: TagColumn<number | string>[];
  own: Nodes;
}

/** Kept between windows, since a typed array costs more to make and collect than to fill. */
const scratch = { order: new Float64Array(), positions: new Int32Array(), writer: new ByteWriter() };

/** The order in which entries are stored. It holds until the next call. */
export function positionsByStack(stacks: Int32Array): Int32Array {
  scratch.order = withRoom(scratch.order, stacks.length);
  scratch.positions = withRoom(scratch.positions, stacks.length);
  const order = scratch.order.subarray(0, stacks.length);
  for (let i = 0; i < order.length; i++) order[i] = stacks[i] * POSITIONS + i;
  // Doubles that are not negative order as their bits do, and whole numbers sort faster.
  new BigUint64Array(order.buffer, 0, order.length).sort();
  const positions = scratch.positions.subarray(0, order.length);
  for (let i = 0; i < order.length; i++) positions[i] = order[i] - Math.floor(order[i] / POSITIONS) * POSITIONS;
  return positions;
}

/** In order of stack: the gaps between stacks, the counts, the weights (0 for count times period), and each tag. */
export function encodeEntries({ period, stacks, counts, weights, tags, own }: Entries): Uint8Array {
  const positions = positionsByStack(stacks);
  const { writer } = scratch;
  writer.length = 0;
  writer.varint(period).varint(positions.length).varint(tags.length);
  writeNodes(writer, own);
  for (let i = 0; i < positions.length; i++)
    writer.varint(stacks[positions[i]] - (i > 0 ? stacks[positions[i - 1]] : 0));
  for (const at of positions) writer.varint(counts[at]);
  for (const at of positions) writer.varint(weights[at] === counts[at] * period ? 0 : weights[at] + 1);
  for (const { tag, values, places } of tags) {
    writer.varint(TAGS.indexOf(tag)).varint(values.length);
    for (const value of values) {
      if (typeof value === 'number') writer.varint(value);
      else writer.varint(Buffer.byteLength(value)).bytes(Buffer.from(value));
    }
    for (const at of positions) writer.varint(places[at]);
  }
  return pack(VERSION, writer.finish(), DEFLATE);
}

export function decodeEntries(blob: Uint8Array): Entries {
  const reader = unpack(VERSION, blob, DEFLATE);
  const period = reader.varint();
  const stacks = new Int32Array(reader.varint());
  const tagCount = reader.varint();
  const own = readNodes(reader, FIRST_OWN_STACK);
  const counts = new Float64Array(stacks.length);
  const weights = new Float64Array(stacks.length);
  for (let i = 0, stack = 0; i < stacks.length; i++) stacks[i] = stack += reader.varint();
  for (let i = 0; i < stacks.length; i++) counts[i] = reader.varint();
  for (let i = 0; i < stacks.length; i++) {
    const value = reader.varint();
    weights[i] = value === 0 ? counts[i] * period : value - 1;
  }
  const readText = (): string =>
    Buffer.from(reader.buffer.subarray(reader.skip(reader.varint()), reader.position)).toString();
  const tags = Array.from({ length: tagCount }, () => {
    const tag = TAGS[reader.varint()];
    if (!tag) throw new Error('A stored window has a tag that this release does not know.');
    const values = Array.from({ length: reader.varint() }, () => (tag.kind ? reader.varint() : readText()));
    const places = new Int32Array(stacks.length);
    for (let i = 0; i < places.length; i++) places[i] = reader.varint();
    return { tag, values, places };
  });
  return { period, stacks, counts, weights, tags, own };
}
