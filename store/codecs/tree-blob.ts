import { type ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { type CallTree, ROOT, TRIMMED_KEY } from '../../profile/call-tree.ts';
import { withRoom } from '../../profile/pair-table.ts';
import { type KeptNodes, keptNodes } from '../../profile/trimming.ts';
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

/** More than a plain node or the start of a block takes. */
const MAX_NODE_BYTES = 64;
/** Blocks double up to this size. The start of a blob is of use only up to its last whole block. */
const MAX_BLOCK_NODES = 4096;

/** In a node's shape: its parent is the node before it; it has all that its parent has left. */
const FOLLOWS_PARENT = 4;
const TAKES_REST = 8;

function writeStep(column: ByteWriter, step: number): void {
  column.varint(step < 0 ? -2 * step - 1 : 2 * step);
}

function readStep(column: ByteReader): number {
  const value = column.varint();
  return value % 2 === 1 ? -(value + 1) / 2 : value / 2;
}

/** Splits nodes by weight, heaviest first. Each band comes with the weight of the heaviest branch after it. */
function bandsOf({ nodes, sortedTotals, cutoff, totals }: KeptNodes): { nodes: number[]; cutoff: number }[] {
  const bands: { nodes: number[]; cutoff: number }[] = [];
  for (let rank = PLAIN_ENTRIES; rank < nodes.length; rank += Math.min(rank, MAX_BLOCK_NODES)) {
    const next = sortedTotals[sortedTotals.length - 1 - rank];
    if (next !== bands.at(-1)?.cutoff) bands.push({ nodes: [], cutoff: next });
  }
  bands.push({ nodes: [], cutoff });
  for (const node of nodes) {
    let band = bands.length - 1;
    while (band > 0 && totals[node] > bands[band - 1].cutoff) band--;
    bands[band].nodes.push(node);
  }
  return bands;
}

/**
 * Packs a tree of function numbers: its total, then its heaviest nodes, heaviest first, so that any prefix is the same
 * tree, trimmed harder. The first are plain: the distance back to the parent, the function, self, and total less self.
 * The rest are in blocks, each of which says how much a branch can lack if the reader stops there.
 * `maxMissing` is how much a branch of `tree` can lack already.
 */
export function encodeTree(tree: CallTree, maxNodes: number, maxMissing = 0): Uint8Array {
  const kept = keptNodes(tree, maxNodes);
  const { totals } = kept;
  const { parents, keys, self } = tree;
  const bands = bandsOf(kept);
  const writer = writeWeight(blobWriter(), totals[ROOT]);
  if (maxMissing > 0) writeBlock(writer, [writeWeight(new ByteWriter(), maxMissing)]);

  const positions = new Int32Array(tree.size);
  // By position, and worked out as the reader will, since sums past 2^53 are rounded.
  const unexplained = new Float64Array(kept.nodes.length + 1);
  unexplained[0] = totals[ROOT];
  let count = 0;
  for (const node of bands[0].nodes.sort((a, b) => totals[b] - totals[a])) {
    const parent = positions[parents[node]];
    positions[node] = ++count;
    unexplained[count] = Math.max(0, totals[node] - self[node]);
    unexplained[parent] -= self[node] + unexplained[count];
    writeWeight(writer.varint(count - parent).varint(keys[node]), self[node]);
    writeWeight(writer, unexplained[count]);
  }
  bands[0].nodes = [];

  for (const band of bands.slice(bands.length === 1 && kept.cutoff + maxMissing > 0 ? 0 : 1)) {
    const columns = Array.from({ length: 6 }, () => new ByteWriter());
    const [missing, shapes, parentSteps, keySteps, weights, selves] = columns;
    writeWeight(missing, maxMissing + band.cutoff);
    let lastParent = 0;
    for (const node of band.nodes) {
      const parent = positions[parents[node]];
      let shape = writeSelf(selves, self[node], totals[node]);
      if (parent === count) shape |= FOLLOWS_PARENT;
      else {
        writeStep(parentSteps, parent - lastParent);
        lastParent = parent;
      }
      if (totals[node] === unexplained[parent]) shape |= TAKES_REST;
      else writeWeight(weights, totals[node]);
      shapes.varint(shape);
      writeStep(keySteps, keys[node] - keys[parents[node]]);
      positions[node] = ++count;
      unexplained[count] = totals[node] - self[node];
      unexplained[parent] -= totals[node];
    }
    writeBlock(writer, columns);
  }
  return writer.finish();
}

/**
 * Adds a packed tree, or the start of one that is `wholeBytes` long, to `target`. Weight left out is `[trimmed]`.
 * Returns the most that any one branch lacks because of that.
 */
export function decodeTree(blob: Uint8Array, target: CallTree, wholeBytes = blob.length, scale = 1): number {
  const reader = blobReader(blob);
  const end = blob.length < wholeBytes ? blob.length - MAX_NODE_BYTES : blob.length;
  let nodes = Int32Array.of(ROOT);
  let unexplained = Float64Array.of(readWeight(reader));
  let count = 0;
  /** As the last block gave it; and the weight of the lightest node since, which no later node exceeds. */
  let maxMissing = 0;
  let lightest = unexplained[0];
  const makeRoom = (more: number): void => {
    nodes = withRoom(nodes, count + 1 + more);
    unexplained = withRoom(unexplained, count + 1 + more);
  };

  while (reader.position < end) {
    const distance = reader.varint();
    if (distance !== BLOCK) {
      makeRoom(1);
      const parent = ++count - distance;
      nodes[count] = target.child(nodes[parent], reader.varint());
      const self = readWeight(reader);
      target.addSelf(nodes[count], self * scale);
      unexplained[count] = readWeight(reader);
      lightest = self + unexplained[count];
      unexplained[parent] -= lightest;
      continue;
    }
    const columns = readBlock(reader);
    if (!columns) break;
    const [missing, shapes, parentSteps, keySteps, weights, selves] = columns;
    maxMissing = readWeight(missing);
    if (!shapes) continue;
    lightest = 0;
    makeRoom(shapes.end - shapes.position);
    for (let lastParent = 0; shapes.hasMore; ) {
      const shape = shapes.varint();
      if (!(shape & FOLLOWS_PARENT)) lastParent += readStep(parentSteps);
      const parent = shape & FOLLOWS_PARENT ? count : lastParent;
      const total = shape & TAKES_REST ? unexplained[parent] : readWeight(weights);
      const self = readSelf(selves, shape, total);
      nodes[++count] = target.child(nodes[parent], target.keys[nodes[parent]] + readStep(keySteps));
      target.addSelf(nodes[count], self * scale);
      unexplained[count] = total - self;
      unexplained[parent] -= total;
    }
  }

  let trimmed = 0;
  for (let i = 0; i <= count; i++) {
    if (unexplained[i] <= 0) continue;
    target.addSelf(target.child(nodes[i], TRIMMED_KEY), unexplained[i] * scale);
    trimmed += unexplained[i];
  }
  return Math.min(trimmed, maxMissing + lightest) * scale;
}
