import { type CallTree, ROOT, TRIMMED_KEY } from './call-tree.ts';

/** The heaviest nodes of a tree. With the root they are a tree too, since no node outweighs its parent. */
export interface KeptNodes {
  /** In the tree's order, so parents come first. Neither the root nor `[trimmed]` is among them. */
  nodes: Int32Array;
  /** Their totals, and those of some lighter nodes, in ascending order. */
  sortedTotals: Float64Array;
  /** The weight of the heaviest branch that is left out, or 0. */
  cutoff: number;
  /** Of all of the tree's nodes. */
  totals: Float64Array;
}

/** A weight that just over `count` nodes reach, or the least of all. It saves sorting millions of light ones. */
function leastCandidate(totals: Float64Array, count: number): number {
  if (totals.length <= 2 * count) return Number.MIN_VALUE;
  // The top 16 bits of a positive double order as it does, in steps of at most 6%.
  const topBits = new Uint16Array(totals.buffer, totals.byteOffset, totals.length * 4);
  const histogram = new Int32Array(2 ** 15);
  for (let node = ROOT + 1; node < totals.length; node++) histogram[topBits[node * 4 + 3]]++;
  let step = histogram.length;
  for (let reached = 0; step > 1 && reached <= count; ) reached += histogram[--step];
  return new Float64Array(Uint16Array.of(0, 0, 0, step).buffer)[0];
}

/** With a `zoom` path of keys, only the nodes on it and below its end can be kept. */
export function keptNodes(tree: CallTree, maxNodes: number, zoom: number[] = []): KeptNodes {
  const { parents, keys, size } = tree;
  const totals = tree.totals();
  /** How much of the path each node has followed. */
  const steps = new Uint16Array(zoom.length > 0 ? size : 0);
  for (let node = ROOT + 1; node < size; node++) {
    if (keys[node] === TRIMMED_KEY) totals[node] = 0;
    if (zoom.length === 0) continue;
    const step = steps[parents[node]];
    if (totals[parents[node]] === 0 || (step < zoom.length && keys[node] !== zoom[step])) totals[node] = 0;
    else steps[node] = Math.min(step + 1, zoom.length);
  }
  const least = leastCandidate(totals, maxNodes);
  const candidates: number[] = [];
  for (let node = ROOT + 1; node < size; node++) if (totals[node] >= least) candidates.push(node);
  const sortedTotals = new Float64Array(candidates.length);
  for (let i = 0; i < candidates.length; i++) sortedTotals[i] = totals[candidates[i]];
  sortedTotals.sort();

  const nodes = new Int32Array(Math.min(maxNodes, candidates.length));
  const leftOut = candidates.length - nodes.length;
  const cutoff = leftOut > 0 ? sortedTotals[leftOut - 1] : 0;
  let ties = sortedTotals.lastIndexOf(cutoff) + 1 - leftOut;
  let count = 0;
  for (const node of candidates) {
    if (totals[node] > cutoff || (totals[node] === cutoff && ties-- > 0)) nodes[count++] = node;
  }
  return { nodes, sortedTotals, cutoff, totals };
}

/** Adds the heaviest nodes of `source` to `target`, and the rest as `[trimmed]`. Returns the cutoff. */
export function addTrimmed(target: CallTree, source: CallTree, maxNodes: number, zoom?: number[]): number {
  const { nodes, cutoff, totals } = keptNodes(source, maxNodes, zoom);
  const { parents, keys, self } = source;
  const placed = new Int32Array(source.size);
  const unexplained = totals;
  for (const node of nodes) {
    placed[node] = target.child(placed[parents[node]], keys[node]);
    target.addSelf(placed[node], self[node]);
    unexplained[parents[node]] -= totals[node];
    unexplained[node] -= self[node];
  }
  for (const node of [ROOT, ...nodes]) {
    if (unexplained[node] > 0) target.addSelf(target.child(placed[node], TRIMMED_KEY), unexplained[node]);
  }
  return cutoff;
}

/** Adds weight of which no frame is known. Returns it, as the most that a branch lacks. */
export function addTrimmedWeight(target: CallTree, weight: number): number {
  if (weight > 0) target.addSelf(target.child(ROOT, TRIMMED_KEY), weight);
  return weight;
}
