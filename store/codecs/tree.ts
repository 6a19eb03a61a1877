import { heaviestNodes, topDown } from '../../profile/branches.ts';
import { type CallTree, ROOT, TRIMMED_KEY } from '../../profile/call-tree.ts';
import { blobReader, blobWriter, readWeight, writeWeight } from './blob.ts';

/** More than any one node takes. */
const MAX_NODE_BYTES = 64;

/**
 * Packs a tree of function numbers: its total, then its heaviest nodes, heaviest first, each as the distance back to
 * its parent, its function, self, and total less self. Any prefix is thus the same tree, trimmed harder.
 */
export function encodeTree(tree: CallTree, maxNodes: number): Uint8Array {
  const [root, ...nodes] = heaviestNodes(topDown(tree), maxNodes + 1);
  const writer = blobWriter();
  writeWeight(writer, root.total);
  const positions = new Int32Array(nodes.length + 1);
  let written = 0;
  for (const [index, { parent, key, self, total }] of nodes.entries()) {
    // Decoding brings it back, as the weight that its parent's other children leave over.
    if (key === TRIMMED_KEY) continue;
    positions[index + 1] = ++written;
    writer.varint(written - positions[parent]).varint(key);
    writeWeight(writer, self);
    writeWeight(writer, Math.max(0, total - self));
  }
  return writer.finish();
}

/** Adds a packed tree, or the start of one that is `wholeBytes` long, to `target`. Weight left out is `[trimmed]`. */
export function decodeTree(blob: Uint8Array, target: CallTree, wholeBytes = blob.length, scale = 1): void {
  const reader = blobReader(blob);
  const end = blob.length < wholeBytes ? blob.length - MAX_NODE_BYTES : blob.length;
  const capacity = (blob.length >> 2) + 1;
  const nodes = new Int32Array(capacity);
  const unexplained = new Float64Array(capacity);
  nodes[0] = ROOT;
  unexplained[0] = readWeight(reader);
  let count = 1;
  for (; reader.position < end; count++) {
    const parent = count - reader.varint();
    nodes[count] = target.child(nodes[parent], reader.varint());
    const self = readWeight(reader);
    target.addSelf(nodes[count], self * scale);
    unexplained[count] = readWeight(reader);
    unexplained[parent] -= self + unexplained[count];
  }
  for (let i = 0; i < count; i++) {
    if (unexplained[i] > 0) target.addSelf(target.child(nodes[i], TRIMMED_KEY), unexplained[i] * scale);
  }
}
